"""pi's sessions."""

from .files import PiSource

__all__ = ["PiSource"]
