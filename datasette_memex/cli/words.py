"""Commands whose arguments are free text, in which a word may start with a dash."""

import re

import click

from .output import warn

_SHORT_LIMIT = re.compile(r"-n=?(\d*)")
_LATE_LIMIT = re.compile(r"(?:^| )(-n[ =]?\d+)$")
_LIKE_AN_OPTION = re.compile(r"--?([a-z][a-z-]{2,})(=.*)?")
_CLOSE = 0.75


class FreeText(click.Command):
    """Unknown options are words, so `rm -rf` and `--no-verify` can be searched for.

    `-n 3` is an option only before the first word: after it, as in `head -n 3`, it is text.
    """

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {
            flag: option
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for flag in option.opts + option.secondary_opts
        }
        given = args[:]  # Click empties `args`.
        before_dashes = given[: given.index("--")] if "--" in given else given
        rest = super().parse_args(ctx, _with_long_limit(args, options) if "--limit" in options else args)
        if not ctx.resilient_parsing:
            for word in ctx.params["words"]:
                if word in before_dashes:
                    _warn_if_mistyped(word, list(options))
            if "--limit" in options and "--" not in given:
                _warn_if_late_limit(ctx.params["words"])
        return rest


def _with_long_limit(args: list[str], options: dict[str, click.Option]) -> list[str]:
    place = 0
    while place < len(args):
        word = args[place]
        if short := _SHORT_LIMIT.fullmatch(word):
            rest = [short[1], *args[place + 1 :]] if short[1] else args[place + 1 :]
            # Alone, `-n 3` is the query. Beside a filter it limits what that lists.
            is_limit = bool(rest) and rest[0].isdecimal() and (len(rest) > 1 or place > 0)
            return [*args[:place], "--limit", *rest] if is_limit else args
        option = options.get(word.partition("=")[0])
        if option is None:
            break
        place += 1 if option.is_flag or "=" in word else 2
    return args


def _warn_if_late_limit(words: tuple[str, ...]) -> None:
    ending = _LATE_LIMIT.search(" ".join(words[1:]))
    if ending:
        warn(f"{ending[1]} was searched for as text. To limit the hits, put it before the query.")


def _warn_if_mistyped(word: str, flags: list[str]) -> None:
    """A misspelt option becomes part of the query, which should not pass in silence."""
    shape = _LIKE_AN_OPTION.fullmatch("--help" if word == "-h" else word)
    if not shape:
        return
    import difflib

    typed, names = shape[1], [flag.removeprefix("--") for flag in flags]
    close = [name for name in names if name.startswith(typed)]
    close += difflib.get_close_matches(typed, names, n=1, cutoff=_CLOSE)
    if close:
        warn(f"{word} was searched for as text. Did you mean the option --{close[0]}?")
