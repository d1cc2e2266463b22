"""The home page, and the lists of sessions and projects."""

import itertools
from datetime import date
from typing import Any

from ...api import Memex
from ...errors import NotFound
from ...query.outline import project_of
from ...query.statistics import filter_choices, most_edited_files
from ...render.language import local
from .calendar import calendar
from .frame import FILTERS, Visit, attempt

_PAGE = 30
_PROJECTS_PAGE = 120


def home(memex: Memex, visit: Visit) -> Any:
    with memex.reading() as db:
        year = calendar(db)
    return visit.page(
        "home.html",
        state=memex.status(),
        sessions=memex.recent({"limit": 8})["sessions"],
        projects=memex.projects({"limit": 14})["projects"],
        calendar=year,
    )


def sessions(memex: Memex, visit: Visit) -> Any:
    reply, error = attempt(lambda: memex.recent({"limit": _PAGE, **visit.pick(*FILTERS, "limit", "offset")}))
    with memex.reading() as db:
        choices = filter_choices(db)
    return visit.page(
        "sessions.html",
        status=error.status if error else 200,
        error=error,
        reply=reply,
        days=_by_day(reply.get("sessions", [])),
        choices=choices,
        filters=visit.pick(*FILTERS),
        page_size=_PAGE,
    )


def projects(memex: Memex, visit: Visit) -> Any:
    reply = memex.projects({"limit": _PROJECTS_PAGE, **visit.pick("limit", "offset")})
    return visit.page("projects.html", reply=reply, page_size=_PROJECTS_PAGE)


def project(memex: Memex, visit: Visit) -> Any:
    with memex.reading() as db:
        row = project_of(db, int(visit.path["project"]))
        if row is None:
            raise NotFound("web.unknown_project")
        year, files = calendar(db, row["id"]), most_edited_files(db, row["id"], 15)
    name = row["path"] or row["name"]
    reply = memex.recent({"limit": _PAGE, **visit.pick("limit", "offset"), "project": name})
    return visit.page(
        "project.html",
        project=row,
        scope={"project": name},
        reply=reply,
        days=_by_day(reply["sessions"]),
        files=files,
        calendar=year,
        page_size=_PAGE,
    )


def status(memex: Memex, visit: Visit) -> Any:
    return visit.page("status.html", state=memex.status())


def _by_day(found: list[dict[str, Any]]) -> list[tuple[date, list[dict[str, Any]]]]:
    days = itertools.groupby(found, lambda session: local(session["updatedAt"]).date())
    return [(day, list(group)) for day, group in days]
