"""`memex tag`."""

import click

from ..models.sessions import Annotation
from .opening import synced_memex
from .options import session_argument
from .output import json_option, model_mark, one_line, print_json, safe


@click.command()
@session_argument
@click.argument("tags", metavar="[TAG]...", nargs=-1)
@click.option("--add", "added", metavar="TAG", multiple=True, help="Add a tag, as naming it does.")
@click.option("--remove", "removed", metavar="TAG", multiple=True, help="Remove a tag.")
@click.option("--summary", metavar="TEXT", help="Set the summary. No generated one will replace it.")
@json_option
def tag(
    session_id: str,
    tags: tuple[str, ...],
    added: tuple[str, ...],
    removed: tuple[str, ...],
    summary: str | None,
    as_json: bool,
) -> None:
    """Set a session's tags and summary; with only an ID, print them. Both are searchable.

    \b
    Examples:
      memex tag 3fa85f64 auth bug
      memex tag 3fa8 --remove bug --summary "Token refresh moved to the gateway"
      memex recent --tag auth
    """
    with synced_memex() as memex:
        if tags or added or removed or summary is not None:
            labels = memex.annotate(
                session_id, summary=summary, add_tags=[*tags, *added], remove_tags=removed
            )
        else:
            session = memex.session(session_id, limit=1).session
            labels = Annotation(session.id, session.summary, session.summary_by, session.tags)
    if as_json:
        print_json(labels)
        return
    click.echo(f"Session  {one_line(labels.session_id)}")
    click.echo(f"Tags     {one_line(', '.join(labels.tags)) or 'none'}")
    click.echo(f"Summary  {safe(labels.summary) or 'none'}{model_mark(labels.summary_by)}")
