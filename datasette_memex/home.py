"""Where Memex keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path

from .errors import Unavailable


@dataclass(frozen=True)
class Home:
    """The data folder. `store.database.locate` says which file in it is the index."""

    path: Path

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(Path(os.environ.get("MEMEX_HOME") or "~/memex-data").expanduser().absolute())

    def create(self) -> None:
        """Make the folder, private to its owner."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(0o700)
        except OSError as error:
            raise Unavailable(
                f"Cannot use {self.path} as the data folder ({error.strerror}). "
                "Set MEMEX_HOME to a folder of your own."
            ) from error

    @property
    def archive(self) -> Path:
        return self.path / "archive"

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def vectors(self) -> Path:
        return self.path / "vectors"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def token(self) -> Path:
        return self.path / "token"

    @property
    def address(self) -> Path:
        return self.path / "server.json"

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    def lock(self, name: str) -> Path:
        return self.path / f"{name}.lock"
