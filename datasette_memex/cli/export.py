"""`memex export`."""

import os
from pathlib import Path

import click

from ..errors import Unavailable
from ..render.export import MEDIA_TYPES, export_session
from .opening import synced_memex
from .options import session_argument
from .output import note, on_terminal, page, safe


@click.command()
@session_argument
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(list(MEDIA_TYPES)),
    help="By default the output file's extension, or else md.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True),
    help="Write to this file, or into this folder, instead of standard output.",
)
def export(session_id: str, form: str | None, output: str | None) -> None:
    """Save a session as Markdown, JSON or one self-contained HTML file.

    It holds every message and tool call, with secrets redacted as in the index.

    \b
    Examples:
      memex export 3f2a9c1e > session.md
      memex export 3f2a9c1e -o session.html
      memex export 3f2a9c1e --format json | jq '.messages[].content'
    """
    extension = os.path.splitext(output or "")[1][1:].lower()
    with synced_memex() as memex:
        exported = export_session(
            memex, session_id, form or (extension if extension in MEDIA_TYPES else "md")
        )
    if output and output != "-":
        is_folder = output.endswith(("/", os.sep)) or os.path.isdir(output)
        target = Path(output, exported.file_name if is_folder else "")
        try:
            if is_folder:
                target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(exported.text.encode())
        except OSError as error:
            raise Unavailable(
                f"Cannot write {target} ({error.strerror}). Choose another --output."
            ) from error
        note(f"Wrote {target}")
    elif on_terminal():
        page(safe(exported.text).splitlines())
    else:
        click.echo(exported.text.encode(), nl=False)
