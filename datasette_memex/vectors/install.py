"""Puts a local model into `models/`, converted, in a folder named after its fingerprint."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
import xxhash

from ..config import Embeddings, Home
from ..errors import Unavailable
from .chunks import LONGEST_CHUNK
from .convert import REQUIRED_FILES, Layout, convert, read_layout
from .local import MANIFEST, LocalEmbedder, Manifest, read_manifest
from .model import Model

# A cautious figure, so that a chunk of code still fits the length that the model was trained on.
_BYTES_PER_TOKEN = 3.5


def install_model(home: Home, name: str, settings: Embeddings, say: Callable[[str], None]) -> Model:
    """Make `name`, a folder or a name on Hugging Face, ready. One converted before needs no network."""
    folder = Path(os.path.expanduser(name))
    if folder.is_absolute() and folder.is_dir():
        return _install_folder(home, name, folder, settings, say)
    for path in sorted(home.models.glob(f"*/{MANIFEST}"), key=os.path.getmtime, reverse=True):
        manifest = read_manifest(path.parent)
        if manifest and name in manifest.names and _loads(path.parent):
            return _describe(name, path.parent.name, manifest.layout, settings)
    if (home.path / folder).is_dir():
        return _install_folder(home, name, home.path / folder, settings, say)
    if folder.is_absolute() or name.startswith("."):
        raise Unavailable("vectors.no_folder", path=home.path / folder)
    from .hub import download

    return _install_folder(home, name, download(name, say), settings, say)


def _install_folder(
    home: Home, name: str, source: Path, settings: Embeddings, say: Callable[[str], None]
) -> Model:
    missing = [file for file in REQUIRED_FILES if not (source / file).is_file()]
    if missing:
        raise Unavailable("vectors.files_missing", name=source, files=missing)
    layout = read_layout(source, name)
    target = home.models / _fingerprint(source, layout)
    earlier = read_manifest(target)
    if earlier is None or not _loads(target):
        say(f"Converting {name}.")
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(mode=0o700, parents=True)
        convert(source, target)
    # Written last: a folder without it is an unfinished conversion.
    names = sorted({name, *(earlier.names if earlier else ())})
    (target / MANIFEST).write_bytes(msgspec.json.encode(Manifest(names, layout)))
    return _describe(name, target.name, layout, settings)


def _loads(folder: Path) -> bool:
    try:
        LocalEmbedder(folder).close()
    except Unavailable:
        return False
    return True


def _fingerprint(source: Path, layout: Layout) -> str:
    digest = xxhash.xxh3_64(msgspec.json.encode(layout))
    for name in REQUIRED_FILES:
        with (source / name).open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _describe(name: str, fingerprint: str, layout: Layout, settings: Embeddings) -> Model:
    return Model(
        name=name,
        settings=settings,
        dimensions=layout.dimensions,
        chunk_bytes=min(LONGEST_CHUNK, int(layout.trained_tokens * _BYTES_PER_TOKEN)),
        query_prefix=layout.query_prefix,
        passage_prefix=layout.passage_prefix,
        fingerprint=fingerprint,
    )
