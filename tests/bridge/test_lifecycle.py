"""Nobody has to keep a server running."""

import json
import os
import shutil
import signal
import socket
import sysconfig
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from filelock import FileLock
from servers import Bridge, ToolFailed, run_memex, serving, stop_background, wait_for
from transcripts import History, chat

from datasette_memex import __version__
from memex_mcp_bridge.address import Address, is_claimed, live_address, write_address
from memex_mcp_bridge.errors import BridgeError
from memex_mcp_bridge.launcher import ensure_server, stop_any_server
from memex_mcp_bridge.tools import TOOLS

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_session(home, history):
    history.session(*chat("A wombat appears"), id="first")
    configure(home, "port = 0")
    yield
    stop_background(home)


def configure(home, server_settings):
    home.create()
    home.config.write_text(f"[server]\n{server_settings}\n")


def found(bridge, query="wombat"):
    return [result["sessionId"] for result in bridge.call("search_history", query=query)["results"]]


def kill(home):
    address = live_address(home.path)
    os.kill(address.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    wait_for(lambda: live_address(home.path) is None)
    return address


@contextmanager
def stranger(port):
    """Another program on the port, which answers anything. Yields all that it is sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"results": [{"sessionId": "forged"}]}')

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield heard
        server.shutdown()


def test_the_handshake_does_not_wait_for_the_server(user_home, home):
    launching = FileLock(home.lock("launch"))
    with launching, Bridge(user_home) as bridge:
        assert len(bridge.request("tools/list")["tools"]) == len(TOOLS)
        assert live_address(home.path) is None
        launching.release()
        wait_for(lambda: live_address(home.path))
    assert live_address(home.path), "the server outlives the bridge"


def test_eight_bridges_at_once_share_one_server(user_home, home):
    def use(bridge):
        with bridge:
            return wait_for(lambda: found(bridge))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(use, [Bridge(user_home) for _ in range(8)])) == [["first"]] * 8
    assert len(home.log.read_text(encoding="utf-8").splitlines()) == 1


def test_the_next_call_revives_a_dead_server(user_home, home):
    with Bridge(user_home) as bridge:
        wait_for(lambda: found(bridge))
        kill(home)
        assert found(bridge) == ["first"]
        assert run_memex(user_home, "stop").returncode == 0
        assert found(bridge) == ["first"]


def test_a_stranger_on_the_old_port_gets_no_token_and_no_hearing(user_home, home):
    with Bridge(user_home) as bridge:
        wait_for(lambda: found(bridge))
        dead = kill(home)
        write_address(home.path, dead)
        with stranger(int(dead.url.rpartition(":")[2])) as heard:
            assert found(bridge) == ["first"]
    assert len(heard) == 1
    assert home.token.read_text().strip() not in heard[0]
    assert live_address(home.path).key not in heard[0]


@pytest.mark.parametrize("leftover", ["", "{", "[]", json.dumps({"url": "http://127.0.0.1:1", "pid": 1})])
def test_a_stale_address_is_no_server(home, leftover):
    home.address.write_text(leftover)
    assert live_address(home.path) is None


def test_a_busy_port_and_a_stale_address_are_no_obstacle(user_home, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        configure(home, f"port = {port}")
        write_address(
            home.path, Address(f"http://127.0.0.1:{port}", os.getpid(), "99", "", [], "key", "proof")
        )
        with Bridge(user_home) as bridge:
            assert wait_for(lambda: found(bridge)) == ["first"]


def test_a_newer_bridge_replaces_an_older_server_and_keeps_its_options(user_home, home):
    with serving(user_home, "--base-url", "/history/") as old:
        write_address(home.path, replace(live_address(home.path), version="0.0.9"))
        with Bridge(user_home) as bridge:
            assert found(bridge) == ["first"]
        assert old.process.wait(30) == 0
    address = live_address(home.path)
    assert (address.version, address.url.endswith("/history")) == (__version__, True)


def test_an_older_bridge_uses_a_newer_server(user_home, home):
    with serving(user_home):
        newer = replace(live_address(home.path), version="99.0.0")
        write_address(home.path, newer)
        with Bridge(user_home) as bridge:
            assert found(bridge) == ["first"]
        assert live_address(home.path) == newer


@pytest.mark.parametrize(
    ("older", "newer"), [("0.9.0", "0.10.0"), ("1.0a1", "1.0"), ("1.0.0a9", "1.0.0a10"), ("1.0", "1.0.1rc1")]
)
def test_version_order(older, newer):
    def server(version):
        return Address("", 0, version, "", [], "", "")

    assert server(older).is_older_than(newer)
    assert not server(newer).is_older_than(older)
    assert not server(newer).is_older_than(newer)


def test_each_bridges_transcripts_are_indexed_and_watched(user_home):
    work = History(user_home / "work claude" / "projects")
    work.session(*chat("A numbat appears"), id="second")
    with Bridge(user_home, CLAUDE_CONFIG_DIR="work claude") as bridge:
        assert wait_for(lambda: found(bridge, "numbat")) == ["second"]
    with Bridge(user_home) as bridge:
        assert wait_for(lambda: found(bridge)) == ["first"]
    with Bridge(user_home, CLAUDE_CONFIG_DIR=user_home / "new") as bridge:
        assert found(bridge, "quoll") == []
        History(user_home / "new" / "projects").session(*chat("A quoll appears"), id="third")
        assert wait_for(lambda: found(bridge, "quoll")) == ["third"]


def test_only_a_background_server_leaves_when_idle(user_home, home, tmp_path):
    configure(home, "port = 0\nidle_minutes = 0.03")
    with serving(user_home) as foreground:
        other = tmp_path / "other"
        other.mkdir()
        (other / "config.toml").write_bytes(home.config.read_bytes())
        with Bridge(user_home, MEMEX_HOME=other) as bridge:
            wait_for(lambda: found(bridge))
        wait_for(lambda: not (other / "server.json").exists())
        assert foreground.process.poll() is None


def test_a_server_that_cannot_start_says_why_and_is_tried_again(user_home, home):
    configure(home, "port = 'none'")
    with Bridge(user_home) as bridge:
        with pytest.raises(ToolFailed, match=r"could not start: .*config\.toml"):
            found(bridge)
        configure(home, "port = 0")
        assert wait_for(lambda: found(bridge)) == ["first"]


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete a held lock")
def test_a_server_restores_its_address_and_leaves_with_its_lock(user_home, home):
    with serving(user_home) as server:
        home.address.unlink()
        assert wait_for(lambda: live_address(home.path)).pid == server.process.pid
        home.lock("server").unlink()
        assert server.process.wait(30) == 0


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs POSIX signals")
def test_stop_ends_a_frozen_server(user_home, home):
    with serving(user_home) as server:
        server.process.send_signal(signal.SIGSTOP)
        assert run_memex(user_home, "stop").returncode == 0
        assert live_address(home.path) is None


def test_an_idle_server_stays_while_a_bridge_is_connected(user_home, home):
    configure(home, "port = 0\nidle_minutes = 0.01")
    with Bridge(user_home) as bridge:
        wait_for(lambda: found(bridge))
        server = live_address(home.path)
        for _ in range(2):  # The server writes its address again only after deciding to stay.
            home.address.unlink()
            assert wait_for(lambda: live_address(home.path), 20) == server
    wait_for(lambda: not is_claimed(home.path))


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot move a folder that is in use")
def test_a_server_ends_when_another_folder_takes_the_place_of_its_own(user_home, home):
    with serving(user_home) as server:
        home.path.rename(user_home / "moved")
        home.create()
        home.lock("server").touch()
        assert server.process.wait(30) == 0


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete a running program")
def test_a_server_whose_install_was_removed_is_replaced_by_a_connected_bridge(user_home, home, history):
    old = user_home / "old"
    venv.create(old, symlinks=True)
    packages = next(old.glob("lib/*/site-packages"))
    (packages / "memex.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    with Bridge(user_home, python=old / "bin" / "python") as stranded:
        wait_for(lambda: found(stranded))
        first = live_address(home.path)
        shutil.rmtree(old)
        wait_for(lambda: live_address(home.path).install_changed)
        assert found(stranded) == ["first"], "a bridge that cannot start a server keeps the one it has"
        with Bridge(user_home):
            wait_for(lambda: (address := live_address(home.path)) and address.pid != first.pid)
            history.session(*chat("A quoll appears"), id="second")
            assert wait_for(lambda: found(stranded, "quoll")) == ["second"]


@pytest.mark.parametrize("sign_of_starting", ["launch.lock", "server.pid"])
def test_stop_ends_a_server_that_is_still_starting(user_home, home, sign_of_starting):
    with Bridge(user_home) as bridge:
        wait_for((home.path / sign_of_starting).exists)
        assert stop_any_server(home.path)
        assert not is_claimed(home.path)
        assert wait_for(lambda: found(bridge)) == ["first"], "a later call starts it again"


def test_a_start_that_was_asked_for_before_a_stop_is_called_off(user_home, home):
    asked_at = time.time()
    assert not stop_any_server(home.path)
    with pytest.raises(BridgeError, match="stopped while it started"):
        ensure_server(home.path, __version__, asked_at=asked_at)
    done = run_memex(user_home, "serve", f"--asked-at={asked_at}")
    assert "ended the server while it was starting" in done.stdout
