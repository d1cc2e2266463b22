"""Reads the prompt that a hook is given by the rules that the index applies to transcripts."""

from dataclasses import dataclass

from ..calls.own_calls import without_recalled_text
from ..text.pasted import pasted_text, split_marks, typed_text
from .claude import prompts as claude
from .codex import prompts as codex
from .opencode.plugins import is_plugin_turn


@dataclass(frozen=True)
class HookPrompt:
    """Empty for a machine's turn: hook feedback, a task's notice, another agent's message."""

    typed: str = ""
    pasted: str = ""

    @property
    def is_plan(self) -> bool:
        return self.typed.startswith(claude.PLAN_OPENING)


def read_hook_prompt(raw: str) -> HookPrompt:
    """A hook does not say which agent sent it. No agent's wrappers mean anything else in another."""
    prompt = claude.read_prompt([without_recalled_text(raw)])
    if is_plugin_turn(raw) or prompt.kind not in ("typed", "command", "bare_command", "setting"):
        return HookPrompt()
    words = codex.read_prompt([{"type": "input_text", "text": prompt.text}]).words
    text, spans = split_marks(words)
    return HookPrompt(typed_text(text, spans), pasted_text(text, spans))
