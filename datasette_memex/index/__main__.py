"""One full sync, for the watcher. In a process of its own it neither slows the server nor swells it."""

import sys

from ..config import Home
from ..errors import MemexError
from .sync import sync


def main() -> None:
    try:
        sync(Home.from_environment())
    except MemexError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
