"""Cline's sessions."""

from .files import ClineSource

__all__ = ["ClineSource"]
