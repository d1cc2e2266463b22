"""GitHub Copilot CLI's sessions."""

from .files import CopilotSource

__all__ = ["CopilotSource"]
