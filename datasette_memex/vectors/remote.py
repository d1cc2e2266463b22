"""Embeddings from an Ollama or OpenAI-compatible endpoint."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np
from numpy.typing import NDArray

from ..config import Embeddings
from ..errors import Unavailable
from ..llm.endpoint import Endpoint, Refused
from ..wording import Note
from .model import Model, known_prefixes

# A name says little: `ollama pull` replaces a model, and some servers ignore the name altogether.
_PROBE = "Memex keeps every conversation."
_SAME_MODEL_COSINE = 0.99
_RECHECK_SECONDS = 30
_BATCH = 16
_SHORTEST_ATTEMPT = 50


def describe_remote(name: str, settings: Embeddings) -> Model:
    """Ask the endpoint what its model is like."""
    if not name:
        raise Unavailable("vectors.no_model_named", provider=settings.provider)
    with closing(Endpoint(settings, patient=True)) as endpoint:
        if settings.provider == "ollama":
            _check_capability(endpoint, name)
        (probe,) = _request(endpoint, settings, name, [_PROBE])
    query_prefix, passage_prefix = known_prefixes(name)
    return Model(
        name=name,
        settings=settings,
        dimensions=len(probe),
        query_prefix=query_prefix,
        passage_prefix=passage_prefix,
        probe=tuple(probe.tolist()),
    )


def _check_capability(endpoint: Endpoint, name: str) -> None:
    """Ollama lets a chat model embed too, and its vectors are useless."""
    capabilities = None
    with suppress(Unavailable):  # The request for a vector will say what is wrong.
        capabilities = endpoint.post("api/show", {"model": name}).get("capabilities")
    if capabilities and "embedding" not in capabilities:
        raise Unavailable("vectors.not_for_embedding", name=name)


def same_model(probe: Sequence[float], other: Sequence[float]) -> bool:
    lengths = np.linalg.norm(probe) * np.linalg.norm(other)
    return len(probe) == len(other) and bool(np.dot(probe, other) >= _SAME_MODEL_COSINE * lengths)


class RemoteEmbedder:
    def __init__(self, model: Model, settings: Embeddings, *, patient: bool) -> None:
        self._model = model
        self._endpoint = Endpoint(settings, patient=patient)
        self._trusted_until = 0.0

    def close(self) -> None:
        self._endpoint.close()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A text that the endpoint will not take, even shortened, gets zeros."""
        if time.monotonic() >= self._trusted_until:
            self._check_model()
        vectors = np.zeros((len(texts), self._model.dimensions), np.float32)
        for first in range(0, len(texts), _BATCH):
            vectors[first : first + _BATCH] = self._embed_batch(texts[first : first + _BATCH])
        return vectors

    def _check_model(self) -> None:
        if not same_model(self._request([_PROBE])[0].tolist(), self._model.probe):
            raise self._replaced()
        self._trusted_until = time.monotonic() + _RECHECK_SECONDS

    def _embed_batch(self, texts: Sequence[str]) -> NDArray[np.float32]:
        try:
            return self._request(texts)
        except Refused:
            self._check_model()  # If it refuses everything, the fault is not the texts'.
        if len(texts) > 1:
            return np.concatenate([self._embed_batch([text]) for text in texts])
        if len(texts[0]) > _SHORTEST_ATTEMPT:
            return self._embed_batch([texts[0][: len(texts[0]) // 2]])
        return np.zeros((1, self._model.dimensions), np.float32)

    def _request(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = _request(self._endpoint, self._model.settings, self._model.name, texts)
        if vectors.shape[1] != self._model.dimensions:
            raise self._replaced()
        return vectors

    def _replaced(self) -> Unavailable:
        return self._endpoint.failure(Note("vectors.endpoint_replaced", name=self._model.name))


def _request(
    endpoint: Endpoint, settings: Embeddings, name: str, texts: Sequence[str]
) -> NDArray[np.float32]:
    ollama = settings.provider == "ollama"
    reply = endpoint.post("api/embed" if ollama else "embeddings", {"model": name, "input": list(texts)})
    try:
        if ollama:
            rows = reply["embeddings"]
        else:
            rows = [
                item["embedding"] for item in sorted(reply["data"], key=lambda item: item.get("index", 0))
            ]
        vectors = np.array(rows, np.float32)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise endpoint.failure(Note("vectors.endpoint_sent_none")) from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise endpoint.failure(Note("vectors.endpoint_sent_too_few"))
    return vectors
