"""`memex export`."""

import os
from pathlib import Path
from typing import Any

import click

from ..errors import Unavailable
from ..query.arguments import FORMAT
from .opening import synced_memex
from .options import session_argument
from .output import note, on_terminal, page, safe


@click.command()
@session_argument
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(FORMAT.choices),
    help="By default the output file's extension, or else md.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    help="Write to this file, or into this folder, instead of standard output.",
)
def export(session_id: str, form: Any, output: str | None) -> None:
    """Save a session as Markdown, JSON or one self-contained HTML file.

    It holds every message and tool call, with secrets redacted as in the index.

    \b
    Examples:
      memex export 3f2a9c1e > session.md
      memex export 3f2a9c1e -o session.html
      memex export 3f2a9c1e --format json | jq '.messages[].content'
    """
    extension: Any = os.path.splitext(output or "")[1][1:].lower()
    with synced_memex() as memex:
        exported = memex.export(session_id, form or (extension if extension in FORMAT.choices else "md"))
    if output and output != "-":
        is_folder = output.endswith(("/", os.sep)) or os.path.isdir(output)
        target = Path(output, exported.file_name if is_folder else "")
        try:
            if is_folder:
                target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(exported.text.encode())
        except OSError as error:
            raise Unavailable("commands.cannot_write_export", path=target, reason=error.strerror) from error
        note(f"Wrote {target}")
    elif on_terminal():
        page(safe(exported.text).splitlines())
    else:
        click.echo(exported.text.encode(), nl=False)
