"""The interface in English and Simplified Chinese. English phrases are the keys of `assets/zh.toml`."""

import re
import tomllib
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files

from markupsafe import Markup

from ..query import arguments
from ..wording import Note

# What the screen calls the values of arguments. A flag's values are "true" and "false".
VALUE_LABELS = {
    "automated": {"": "Anyone", "false": "People", "true": "Programs"},
    "failed": {"": "Any", "true": "Failed calls", "false": "No failed calls"},
    "mode": {"fts": "Words", "hybrid": "Words and meaning", "vector": "Meaning"},
    "sort": {"relevance": "Best first", "newest": "Newest first"},
    "type": {"": "Anyone", "user": "You", "assistant": "Assistant", "tool": "Tools"},
}
_LABELS = VALUE_LABELS["mode"] | {
    each.name: each.label
    for each in vars(arguments).values()
    if isinstance(each, arguments.Argument) and each.label
}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PREFERENCE = re.compile(r"(?:^|,)\s*(en|zh)\b[\w-]*\s*(?:;\s*q=([01](?:\.\d*)?))?", re.IGNORECASE)
_HOUR, _DAY = 3600, 86400


@dataclass(frozen=True, eq=False)
class Language:
    code: str
    phrases: dict[str, str] = field(default_factory=dict)

    def say(self, phrase: str, **values: object) -> str:
        return self.phrases.get(phrase, phrase).format(**values)

    def count(self, number: int, noun: str) -> str:
        english = f"{{n}} {noun}" + ("" if number == 1 else "es" if noun.endswith("ch") else "s")
        return self.phrases.get(f"{{n}} {noun}", english).format(n=f"{number:,}")

    def note(self, note: Note | str) -> str:
        """A note in words. It names an argument by its label on the screen."""
        if isinstance(note, str):
            return note
        labels = {name: self.say(label) for name, label in _LABELS.items()}
        return note.text("zh" if self.code.startswith("zh") else "en", labels)

    def month(self, day: date) -> str:
        return self.say("{month}", month=_MONTHS[day.month - 1], m=day.month)

    def day(self, day: date, *, year: bool = True) -> str:
        shape = "{month} {d}, {y}" if year else "{month} {d}"
        return self.say(shape, month=_MONTHS[day.month - 1], m=day.month, d=day.day, y=day.year)

    def day_name(self, day: date) -> str:
        today = date.today()
        name = {0: "Today", 1: "Yesterday"}.get((today - day).days, _WEEKDAYS[day.weekday()])
        return self.say("{name}, {day}", name=self.say(name), day=self.day(day, year=day.year != today.year))

    def time(self, timestamp: str, form: str = "full") -> Markup:
        """A `<time>` in this machine's zone; the page's script corrects it for a browser in another."""
        moment = local(timestamp)
        full = f"{self.day(moment)} {moment:%H:%M}"
        seconds = int((datetime.now(UTC) - moment).total_seconds())
        if form == "age" and not -60 < seconds < 7 * _DAY:
            form = "day"
        texts = {"clock": f"{moment:%H:%M}", "day": self.day(moment), "full": full}
        texts["dated"] = f"{self.day(moment, year=moment.year != date.today().year)} {moment:%H:%M}"
        text = self._age(seconds) if form == "age" else texts[form]
        shape = Markup('<time datetime="{}" data-form="{}" title="{}">{}</time>')
        return shape.format(moment.isoformat(timespec="seconds"), form, full, text)

    def duration(self, start: str, end: str) -> str:
        seconds = max(int((local(end) - local(start)).total_seconds()), 0)
        if seconds < _HOUR:
            return self.say("{s} s", s=seconds) if seconds < 60 else self.say("{m} min", m=seconds // 60)
        if seconds < _DAY:
            return self.say("{h} h {m} min", h=seconds // _HOUR, m=seconds % _HOUR // 60)
        return self.say("{d} d {h} h", d=seconds // _DAY, h=seconds % _DAY // _HOUR)

    def _age(self, seconds: int) -> str:
        if seconds < _HOUR:
            return self.say("just now") if seconds < 60 else self.say("{n} min ago", n=seconds // 60)
        if seconds < _DAY:
            return self.say("{n} h ago", n=seconds // _HOUR)
        return self.say("{span} ago", span=self.count(seconds // _DAY, "day"))


ENGLISH = Language("en")


@cache
def chinese() -> Language:
    table = tomllib.loads((files(__package__) / "assets" / "zh.toml").read_text(encoding="utf-8"))
    return Language("zh-Hans", table)


def language_for(accept_language: str) -> Language:
    """Whichever of the two an `Accept-Language` header ranks higher."""
    wishes = [(float(weight or 1), code.lower()) for code, weight in _PREFERENCE.findall(accept_language)]
    weight, code = max(wishes, key=lambda wish: wish[0], default=(1, "en"))
    return chinese() if code == "zh" and weight else ENGLISH


def local(timestamp: str) -> datetime:
    """A stored time in this machine's zone. One that the system cannot convert is shown as the epoch."""
    try:
        return datetime.fromisoformat(timestamp).astimezone()
    except (ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(0, UTC)


def compact(number: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return str(number)
