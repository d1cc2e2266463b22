"""One full sync, for the watcher. In a process of its own it neither slows the server nor swells it."""

import sys

from ..errors import MemexError
from ..home import Home
from .sync import sync

if __name__ == "__main__":
    try:
        sync(Home.from_environment())
    except MemexError as error:
        sys.exit(str(error))
