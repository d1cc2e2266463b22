"""Downloads a model from Hugging Face. Its client honours HF_ENDPOINT, HF_HOME and proxies."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import (
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    model_info,
    try_to_load_from_cache,
)

from ..errors import Unavailable
from .convert import DESCRIPTIONS, REQUIRED_FILES, WEIGHTS, read_layout

_TIMEOUT_SECONDS = 30


def download(name: str, say: Callable[[str], None]) -> Path:
    """The folder that holds the model. Says how large it is before fetching it."""
    with _explained(name):
        if constants.HF_HUB_OFFLINE:
            return Path(hf_hub_download(name, WEIGHTS)).parent
        listing = model_info(name, timeout=_TIMEOUT_SECONDS)
        offered = {file.rfilename for file in listing.siblings or ()}
        missing = [file for file in REQUIRED_FILES if file not in offered]
        if missing:
            raise Unavailable("vectors.files_missing", name=name, files=missing)
        size = sum(get_hf_file_metadata(hf_hub_url(name, file)).size or 0 for file in REQUIRED_FILES)
        if isinstance(try_to_load_from_cache(name, WEIGHTS, revision=listing.sha), str):
            say(f"{name} ({size / 1e6:,.0f} MB) is already in {constants.HF_HUB_CACHE}.")
        else:
            say(f"Downloading {name} ({size / 1e6:,.0f} MB) from {constants.ENDPOINT}.")
        folder = Path(hf_hub_download(name, "config.json", revision=listing.sha)).parent
        for file in offered.intersection(DESCRIPTIONS):
            hf_hub_download(name, file, revision=listing.sha)
        read_layout(folder, name)  # Refuse a model that cannot be run before its weights are fetched.
        for file in REQUIRED_FILES:
            hf_hub_download(name, file, revision=listing.sha)
    return folder


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except errors.HFValidationError as error:
        raise Unavailable("vectors.bad_name", name=name) from error
    except Exception as error:  # Each release of the client raises its own HTTP library's errors.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise Unavailable(
            "vectors.download_failed", name=name, url=constants.ENDPOINT, cause=cause
        ) from error
