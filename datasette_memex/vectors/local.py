"""Runs a converted model in this process. Nothing here uses the network."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import ctranslate2
import msgspec
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ..errors import Unavailable
from .convert import Layout

MANIFEST = "memex.json"
_BATCH_TOKENS = 1024


class Manifest(msgspec.Struct, frozen=True):
    names: list[str]  # that the model was asked for by
    layout: Layout


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError):
        return None


class LocalEmbedder:
    def __init__(self, folder: Path, *, threads: int = 1) -> None:
        manifest = read_manifest(folder)
        if manifest is None:
            raise Unavailable("vectors.model_missing", path=folder.parent)
        self._layout, self._threads = manifest.layout, threads
        try:
            self._tokenizer = _tokenizer((folder / "tokenizer.json").read_bytes(), self._layout.positions)
            # A batch for each thread: threads that share one batch wait for each other on a busy machine.
            self._encoder = ctranslate2.Encoder(
                str(folder), compute_type="auto", inter_threads=threads, intra_threads=1
            )
        except Exception as error:  # The tokenizer raises the bare class.
            raise Unavailable("vectors.model_unloadable", path=folder, cause=error) from error

    def close(self) -> None:
        self._encoder.unload_model()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        tokens = [
            self._tokenizer.encode(text.lower() if self._layout.lower_case else text).ids for text in texts
        ]
        vectors = np.zeros((len(texts), self._layout.dimensions), np.float32)

        def run(places: list[int]) -> None:
            output = self._encoder.forward_batch([tokens[place] for place in places])
            for place, states in zip(places, np.asarray(output.last_hidden_state), strict=True):
                pooled = 1 if self._layout.pooling == "cls" else len(tokens[place])
                vectors[place] = states[:pooled].mean(axis=0)

        batches = list(_batches([len(ids) for ids in tokens]))
        if len(batches) == 1:
            run(batches[0])
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(run, batches))
        return vectors


@lru_cache(maxsize=1)
def _tokenizer(definition: bytes, positions: int) -> Any:
    """Cached, because building one takes most of the time that loading a model does."""
    tokenizer = Tokenizer.from_buffer(definition)
    tokenizer.no_padding()
    tokenizer.enable_truncation(positions)
    return tokenizer


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Texts of about one length go together, because each is padded to its batch's longest."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if batch and (len(batch) + 1) * lengths[batch[0]] > _BATCH_TOKENS:
            yield batch
            batch = []
        if lengths[place]:
            batch.append(place)
    if batch:
        yield batch
