"""The record of the embedding model in use. `memex embed` writes it, and its presence turns vectors on."""

import re
from importlib.util import find_spec
from pathlib import Path

import msgspec
import xxhash

from ..archive.durable import replacing
from ..config import Config, Embeddings, Home
from ..errors import Unavailable
from . import chunks

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# Families that were trained with a prefix on queries and on passages, and whose files may not say so.
_FOR_SEARCHING = "Represent this sentence for searching relevant passages: "
_PREFIXES = {
    r"\be5\b": ("query: ", "passage: "),
    r"nomic-embed-text": ("search_query: ", "search_document: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"arctic-embed(2|-\w+-v2)": ("query: ", ""),
    r"arctic-embed|mxbai-embed|bge-\w+-en": (_FOR_SEARCHING, ""),
}


class Model(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    settings: Embeddings  # as config.toml had them when the model was chosen
    dimensions: int
    chunk_bytes: int = chunks.LONGEST_CHUNK
    query_prefix: str = ""
    passage_prefix: str = ""
    baseline: float = 0.0  # the cosine of unrelated texts, which differs widely between models
    fingerprint: str = ""  # of a local model's files
    probe: tuple[float, ...] = ()  # an endpoint's vector for a fixed text, which tells its model from others

    @property
    def identity(self) -> str:
        """Covers all that the vectors depend on, and names their file."""
        origin = self.fingerprint or (self.settings.provider, self.name)
        facts = (origin, self.dimensions, self.chunk_bytes, self.passage_prefix, chunks.VERSION)
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode(facts))


def known_prefixes(name: str) -> tuple[str, str]:
    """What to put before a query and before a passage."""
    return next((pair for family, pair in _PREFIXES.items() if re.search(family, name, re.I)), ("", ""))


def cache_path(home: Home, model: Model) -> Path:
    return home.vectors / f"{model.identity}.db"


def record_path(home: Home) -> Path:
    return home.vectors / "model.json"


def chosen_model(home: Home) -> Model | None:
    try:
        return msgspec.json.decode(record_path(home).read_bytes(), type=Model)
    except (OSError, msgspec.DecodeError):
        return None


def is_configured(model: Model, config: Config) -> bool:
    """Whether config.toml still names this model. The variable that holds the key may change freely."""
    then, now = model.settings, config.embeddings
    return (then.provider, then.url) == (now.provider, now.url) and now.model in (then.model, model.name)


def active_model(home: Home, config: Config) -> Model:
    """The model to use. Raises `Unavailable` if there is none, or if config.toml now names another."""
    model = chosen_model(home)
    if model is None:
        raise Unavailable("vectors.off")
    if not is_configured(model, config):
        raise Unavailable("vectors.other_model")
    return model


def turn_on(home: Home, model: Model) -> None:
    with replacing(record_path(home)) as file:
        file.write(msgspec.json.encode(model))


def turn_off(home: Home) -> None:
    record_path(home).unlink(missing_ok=True)


def require_extra(provider: str) -> None:
    """Raises `Unavailable` unless the optional packages that this provider needs are installed."""
    local = ["ctranslate2", "huggingface_hub", "safetensors", "tokenizers"] if provider == "local" else []
    if not all(find_spec(package) for package in ("numpy", *local)):
        raise Unavailable("vectors.extra_missing")
