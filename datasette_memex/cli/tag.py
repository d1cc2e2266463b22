"""`memex tag`."""

import click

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
            changes = {"addTags": [*tags, *added], "removeTags": list(removed), "summary": summary}
            reply = memex.annotate({"sessionId": session_id, **changes})
        else:
            session = memex.session({"sessionId": session_id, "limit": 1})
            reply = {
                "sessionId": session["sessionId"],
                "summary": session.get("summary", ""),
                "summaryBy": session.get("summaryBy", "transcript"),
                "tags": session.get("tags", []),
            }
    if as_json:
        print_json(reply)
        return
    click.echo(f"Session  {one_line(reply['sessionId'])}")
    click.echo(f"Tags     {one_line(', '.join(reply.get('tags', ()))) or 'none'}")
    click.echo(f"Summary  {safe(reply.get('summary', '')) or 'none'}{model_mark(reply)}")
