"""Removes sessions for good: record it, delete from the archive, rebuild."""

from pathlib import PurePosixPath

from ..archive.durable import writing
from ..archive.folder import digest, log_name
from ..config import Home
from ..models.keeping import ForgetPlan
from ..sources.registry import ALL_SOURCES
from .discover import Discovery
from .sync import holding, update


def forget(home: Home, plan: ForgetPlan) -> None:
    with holding(home) as archive:
        ids = [session.id for session in plan.sessions]
        logs = [archive.log(log_name(source, id_)) for source in ALL_SOURCES for id_ in ids]
        # A fallback may know a subagent only by the name of its file.
        subagents = [origin for log in logs if (origin := log.origin()) and origin.parent]
        names = [PurePosixPath(origin.relative).stem for origin in subagents]
        archive.record_forgotten(map(digest, [*(name for name in names if name.startswith("agent-")), *ids]))
        for log in logs:  # By name too, since a damaged log may no longer say whose it is.
            with writing(log.path):
                log.path.unlink(missing_ok=True)
        update(home, Discovery.compare_archive, None)
