"""Real models for tests: the default local one and an Ollama of our own. Also a faulty endpoint."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from datasette_memex.cli.main import cli
from datasette_memex.config import Embeddings, Home
from datasette_memex.vectors.model import DEFAULT_MODEL

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
OLLAMA_MODELS = {"minilm": SMALL_MODEL, "smollm": "HuggingFaceTB/SmolLM2-135M-Instruct"}


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def configure(home, **tables):
    home.create()
    lines = []
    for table, settings in tables.items():
        lines += [f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
    home.config.write_text("\n".join(lines), encoding="utf-8")


def free_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return outcome


def downloaded(name):
    hub = pytest.importorskip("huggingface_hub", reason="the semantic extra is not installed")
    return Path(hub.snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


@cache
def _converted_default(scratch):
    pytest.importorskip("ctranslate2", reason="the semantic extra is not installed")
    from datasette_memex.vectors.install import install_model

    home = Home(scratch / "converted")
    install_model(home, DEFAULT_MODEL, Embeddings(), print)
    return home.models


def give_default_model(home, tmp_path_factory):
    """As if `memex embed` had once downloaded it."""
    shutil.copytree(_converted_default(tmp_path_factory.getbasetemp()), home.models, copy_function=os.link)


@contextmanager
def running_ollama(folder):
    """Yields the address of a server that has the models `minilm` and `smollm`."""
    program = shutil.which("ollama")
    if program is None:
        pytest.skip("ollama is not on PATH, so embeddings and chat through an endpoint are not tested")
    sources = {name: downloaded(source) for name, source in OLLAMA_MODELS.items()}
    url = free_url()
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    environment |= {
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
    }
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen([program, "serve"], env=environment, stdout=log, stderr=log) as server,
        httpx.Client(base_url=url, trust_env=False, timeout=300) as client,
    ):
        try:
            eventually(lambda: _answers(client))
            for name, source in sources.items():
                _create(client, name, source)
            yield url
        finally:
            server.terminate()


def _answers(client):
    try:
        return client.get("/api/version").is_success
    except httpx.TransportError:
        return False


def _create(client, name, folder):
    """Through the API, because `ollama create` leaves out files in subfolders."""
    files = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        if path.suffix in (".json", ".txt", ".safetensors"):
            content = path.read_bytes()
            digest = files[path.relative_to(folder).as_posix()] = (
                f"sha256:{hashlib.sha256(content).hexdigest()}"
            )
            client.post(f"/api/blobs/{digest}", content=content).raise_for_status()
    # One thread: several wait for each other when other tests have the cores.
    body = {"model": name, "files": files, "parameters": {"num_thread": 1}, "stream": False}
    reply = client.post("/api/create", json=body)
    assert reply.json() == {"status": "success"}


@contextmanager
def faulty_endpoint(answer):
    """Yields an address. `answer(path, body, headers)` gives each POST its (status, headers, bytes)."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers, content = answer(self.path, body, self.headers)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def relayed(url, path, body):
    """What the real server at `url` answers, in the form that `faulty_endpoint` takes."""
    reply = httpx.post(url + path, json=body, trust_env=False, timeout=300)
    return reply.status_code, {}, reply.content
