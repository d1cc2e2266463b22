"""A history for the hooks to recall, and Memex's command as an agent's environment has it."""

import sys
from pathlib import Path

from transcripts import chat, tool, user

DECISION = "The basket stays in Postgres, because Redis would lose it on a restart."
LAST_WORDS = "The checkout page is next."
ERROR = "ImportError: libpq.so.5: cannot open shared object file"
FAILING_COMMAND = f"echo '{ERROR}' >&2; exit 1"
FIX = "pip install psycopg-binary"


def write_past_work(history, project):
    """The decision and the fix are too old for the reminder at a session's start."""
    history.session(
        *chat("Should the basket live in Redis or in Postgres?", DECISION),
        user("Run the tests"),
        *tool("Bash", f"Exit code 1\n{ERROR}", is_error=True, command="pytest -q"),
        *tool("Bash", "Successfully installed", command=FIX),
        *tool("Bash", "4 passed", command="pytest -q"),
        *chat("Make the footer blue", "It is blue.", "Round the prices", LAST_WORDS),
        cwd=str(project),
    )


def memex_command(sandbox, *arguments, agent="claude", check=True):
    return sandbox.run(agent, *arguments, program=Path(sys.executable).with_name("memex"), check=check).stdout
