"""Numbers a session's messages and hangs calls and asides on them."""

import re
from collections.abc import Sequence

import msgspec

from ...calls.describe import describe_call
from ...calls.own_calls import calls_memex, is_memex_reply, without_memex_output, without_recalled_text
from ...db.ids import RowId
from ...sources.events import Aside, Called, Linked, Returned, Said, TurnEnded, Used, Withdrew
from ...text.controls import strip_controls
from ...text.pasted import spans_after_redaction, split_marks, without_marks
from ...text.prompts import plan_title
from ...text.shorten import shorten
from ...text.tokens import call_tokens, index_tokens
from ..ledger import hash64
from ..redact import Found, Redactor
from ..rows import AsideRow, CallRow, MessageRow, Sighting
from .draft import Draft, Turn
from .facts.registry import Extractor
from .facts.verdicts import has_subject
from .seen import Seen
from .sightings import files_in_arguments, files_in_output, files_of_shell_line, sightings_of

_PREVIEW_LENGTH = 200
_MOST_OPEN_CALLS = 100
_MOST_RECENT_REPLIES = 16
_MOST_RECENT_TURNS = 200
_UNIQUE_ID_LENGTH = 16  # A shorter id may be a counter, which every session has.
_ATTACHMENT_MARKS = re.compile(r"\[(?:attachment|image|document|Image #\d+)\]")
_BARE_COMMAND = re.compile(r"/[\w:-]+")
# A session's preview is the first of its messages with the highest rank. A reply has 0.
_REMARK_RANK, _BARE_COMMAND_RANK, _REQUEST_RANK = 1, 2, 3


class SessionFull(Exception):
    """The session has more rows than an id has room for."""


class Assembler:
    def __init__(self, draft: Draft, seen: Seen, redactor: Redactor) -> None:
        self.draft = draft
        self.facts = Extractor(draft.facts)
        self._seen = seen
        self._redactor = redactor.for_session()
        self.sightings: list[Sighting] = []
        self._messages: dict[int, MessageRow] = {}
        self._calls: dict[int, CallRow] = {}
        self._asides: list[AsideRow] = []
        self._folders: dict[str, str] = {}

    def take_rows(self) -> tuple[list[MessageRow], list[CallRow], list[AsideRow]]:
        """The rows that are new or changed since the last call, with their tokens."""
        messages = [
            msgspec.structs.replace(m, tokens=index_tokens(m.content)) for m in self._messages.values()
        ]
        calls = [
            msgspec.structs.replace(
                c, tokens=b"" if c.recalls else call_tokens(c.tool, c.input, c.output or b"")
            )
            for c in self._calls.values()
        ]
        asides = self._asides
        for aside in asides:
            aside.tokens = index_tokens(aside.content)
        self._messages, self._calls, self._asides = {}, {}, []
        return messages, calls, asides

    def take_sightings(self) -> list[Sighting]:
        sightings, self.sightings = self.sightings, []
        return sightings

    def _redact(self, text: str, files: Sequence[str] = ()) -> tuple[str, Sequence[Found]]:
        return self._redactor.text(text, files), self._redactor.take_found()

    def said(self, event: Said, *, version: int) -> None:
        draft = self.draft
        if event.type == "user":
            self._user_said(event, version)
            return
        text, secrets = self._redact(event.text)
        if not (text.strip() and self._is_new(event, text, version)):
            return
        host = draft.host
        same_reply = event.reply and event.reply == draft.host_reply
        earlier_texts, text_hash = draft.reply_texts if host and same_reply else [], hash64(text)
        if text_hash in earlier_texts:
            return
        draft.reply_texts = [*earlier_texts[-_MOST_RECENT_REPLIES:], text_hash]
        # A message shows its text above its calls, so text that follows a call begins a new one.
        if not host or draft.host_calls or (host.content and not same_reply):
            host = self._new_host(event.reply, event.time, event.uid)
        if not host.content:
            host.fingerprint = _fingerprint(event.session, event.reply, event.uid, host.timestamp, text)
        if draft.turns:
            draft.turns[-1].last_reply_uid = host.uid
        host.content = f"{host.content}\n\n{text}" if host.content else text
        host.withdrawn, draft.host_reply = event.withdrawn, event.reply
        self._messages[host.place] = host
        self.sightings += sightings_of(secrets, host.place)
        self.facts.said(host)
        if draft.preview_rank < 0:
            draft.preview, draft.preview_rank = shorten(text, _PREVIEW_LENGTH), 0

    def _is_new(self, event: Said, text: str, version: int) -> bool:
        name = event.uid or event.time
        is_new = not name or self._seen.add(f"{event.session}\0{event.type}\0{name}\0{text}")
        if event.type == "user":
            return not self._repeats_a_prompt(event, text) and is_new
        # A copy may have a new uid. Some vendors reuse reply ids, so it must also show as one in another way.
        if event.reply and not self._seen.add(f"{event.session}\0reply\0{event.reply}\0{text}"):
            return is_new and version == 0 and not self.draft.is_repeating
        # Where replies have no ids, their time tells a copy, but only after a prompt that was one too.
        if not (event.reply or self._seen.add(f"{event.session}\0reply at\0{event.time}\0{text}")):
            return is_new and not self.draft.is_repeating
        return is_new

    def _repeats_a_prompt(self, event: Said, text: str) -> bool:
        """A resume can write the history into its file again: new ids, old times, and images apart."""
        draft, said_at = self.draft, f"{event.session}\0prompt\0{event.time}\0"
        words = _ATTACHMENT_MARKS.sub("", text).strip()
        is_known = not self._seen.add(said_at + words)
        if words != text:
            self._seen.add(said_at)
        draft.is_repeating = is_known and (event.time or draft.updated_at) < draft.updated_at
        return draft.is_repeating

    def _user_said(self, event: Said, version: int) -> None:
        draft = self.draft
        written, pasted = split_marks(strip_controls(without_recalled_text(event.text)))
        text, secrets = self._redact(written)
        if not (text.strip() and self._is_new(event, text, version)):
            return
        if event.replaces:
            self._rewind(event.replaces, version)
        if event.origin not in ("answer", "feedback"):
            draft.turn_start, draft.recalling = draft.message_count, False
            draft.turns.append(Turn(event.uid, draft.message_count, version))
            del draft.turns[:-_MOST_RECENT_TURNS]
        message = self._add_message("user", event.time, event.origin, event.uid, text)
        message.withdrawn = event.withdrawn
        message.pasted = spans_after_redaction(pasted, written, text)
        message.fingerprint = _fingerprint(event.session, "", event.uid, message.timestamp, text)
        self.sightings += sightings_of(secrets, message.place)
        self.facts.said(message)
        draft.host = None
        if draft.preview_rank < _REQUEST_RANK:
            self._offer_preview(message)

    def _offer_preview(self, prompt: MessageRow) -> None:
        draft = self.draft
        words, rank = _ATTACHMENT_MARKS.sub("", prompt.typed).strip(), _REQUEST_RANK
        if not words or prompt.withdrawn or prompt.origin in ("setting", "answer", "feedback"):
            rank = _REMARK_RANK
        elif prompt.origin == "plan":
            words = plan_title(words, _PREVIEW_LENGTH)
        elif _BARE_COMMAND.fullmatch(words):
            rank = _BARE_COMMAND_RANK
        elif draft.preview_rank == _BARE_COMMAND_RANK and not words.startswith(draft.preview):
            if not has_subject(words[:_PREVIEW_LENGTH]):  # "2" or "commit this" says less than the command.
                return
            words = f"{draft.preview} … {words}"
        if rank > draft.preview_rank:
            draft.preview, draft.preview_rank = shorten(words or prompt.content, _PREVIEW_LENGTH), rank
            draft.preview_place = prompt.place

    def _rewind(self, prompt_uid: str, version: int) -> None:
        """Withdraw an earlier prompt and all that followed it."""
        draft = self.draft
        # A file that was begun again repeats its first parent link, and takes nothing back.
        turn = next((t for t in draft.turns if (t.prompt_uid, t.version) == (prompt_uid, version)), None)
        if not turn:
            return
        draft.withdrawn_ranges.append((turn.place, draft.message_count - 1))
        withdrawn = [t for t in draft.turns if any(a <= t.place <= b for a, b in draft.withdrawn_ranges)]
        self.facts.withdrew([uid for t in withdrawn for uid in (t.prompt_uid, t.last_reply_uid) if uid])
        if draft.preview_place >= turn.place:
            draft.preview_rank = 0

    def called(self, event: Called) -> None:
        draft = self.draft
        arguments, encoded = self._redactor.json(event.input, files_in_arguments(event.tool, event.input))
        secrets = self._redactor.take_found()
        # Some vendors reuse call ids too, so the id alone names a call only with its record.
        if not self._seen.add(
            f"{event.session}\0call\0{event.call_id}\0{event.reply or event.uid}\0{encoded}"
        ):
            return
        self._seen.add(f"{event.session}\0result\0{event.call_id}")
        tool = event.tool if event.tool.isalpha() and len(event.tool) < 20 else self._redact(event.tool)[0]
        facts = describe_call(tool, arguments, self._folder(event.cwd))
        call = self._add_call(event, tool, facts.summary, encoded, event.reply, event.uid)
        call.kind, call.effect = facts.kind, facts.effect
        if arguments is not event.input and arguments != event.input:
            call.archive_id = event.call_id
        call.recalls = calls_memex(tool, arguments)
        if secrets:
            self.sightings += sightings_of(secrets, call.message, call.tool_index, files_in_output(facts))
        self.facts.called(event.call_id, call, facts)
        draft.open_calls[event.call_id] = call
        if len(draft.open_calls) > _MOST_OPEN_CALLS:
            del draft.open_calls[next(iter(draft.open_calls))]
        if call.recalls:
            self._note_recall()

    def _note_recall(self) -> None:
        draft = self.draft
        if not draft.recalling:
            draft.recalling = True
            draft.recall_turns.append((draft.turn_start, draft.message_count - 1))

    def returned(self, event: Returned) -> None:
        call = self.draft.open_calls.pop(event.call_id, None)
        if call is None:
            if not self._seen.add(f"{event.session}\0result\0{event.call_id}"):
                return
            call = self._add_call(event, "unknown", "Result of an unrecorded call", "{}", "", event.call_id)
        if is_memex_reply(call.tool, event.output):
            call.recalls = True
            self._note_recall()
        output = "" if call.recalls else without_memex_output(call.input, event.output)
        files = files_in_output(self.draft.facts.open_calls.get(call.place))
        call.output = self._redactor.encoded(output, files)
        self.sightings += sightings_of(self._redactor.take_found(), call.message, call.tool_index, files)
        if call.effect == "looks" and call.output != event.output.encode(errors="replace"):
            call.archive_id = event.call_id
        call.failed, call.subagent_id = event.failed, event.subagent
        self._calls[call.place] = call
        if event.details:
            event.details.cwd = self._folder(event.details.cwd)
        self.facts.returned(event.call_id, call, event.details, output)

    def _folder(self, cwd: str) -> str:
        """Redacted. Every call names one, and there are few."""
        if cwd not in self._folders:
            self._folders[cwd], _ = self._redact(cwd)
        return self._folders[cwd]

    def linked(self, event: Linked) -> None:
        if self.draft.tool_count:
            self.facts.linked(self._redact(event.url)[0], self.draft.tool_count - 1)

    def aside(self, event: Aside) -> None:
        draft = self.draft
        files = files_of_shell_line(event.text, draft.shell_files) if event.kind == "shell" else ()
        text, secrets = self._redact(without_marks(without_recalled_text(event.text)), files)
        if event.kind == "shell":
            draft.shell_files = files_of_shell_line(text, ())
        if not (
            text and self._seen.add(f"{event.session}\0{event.kind}\0{event.reply or event.uid}\0{text}")
        ):
            return
        if event.kind == "thinking" and not draft.host:
            thinker = self._new_host(event.reply, event.time, event.uid)
            thinker.fingerprint = _fingerprint(event.session, event.reply, event.uid, thinker.timestamp, text)
        self.sightings += sightings_of(secrets, max(draft.message_count - 1, 0))
        self.facts.aside(event.kind, text)
        host = draft.host
        leads = not draft.message_count or (host and not host.content and not draft.host_calls)
        draft.aside_count = _next_place(draft.aside_count) + 1
        (self._asides if draft.message_count else draft.early_asides).append(
            AsideRow(
                draft.aside_count,
                max(draft.message_count - 1, 0),
                event.kind,
                -1 if leads else draft.host_calls,
                self._time(event.time),
                text,
            )
        )

    def used(self, event: Used) -> None:
        draft = self.draft
        old = draft.recent_usage.get(event.reply)
        if old is None:
            if not self._seen.add(f"{event.session}\0usage\0{event.reply}"):
                return
            old = (0, 0, 0)
            if len(draft.recent_usage) >= _MOST_RECENT_REPLIES:
                del draft.recent_usage[next(iter(draft.recent_usage))]
        draft.recent_usage[event.reply] = (event.input_tokens, event.output_tokens, event.cached_tokens)
        draft.input_tokens += event.input_tokens - old[0]
        draft.output_tokens += event.output_tokens - old[1]
        draft.cached_tokens += event.cached_tokens - old[2]

    def withdrew(self, event: Withdrew) -> None:
        draft = self.draft
        draft.withdrawn_uids = list(dict.fromkeys([*draft.withdrawn_uids, *event.uids]))
        self.facts.withdrew(draft.withdrawn_uids)
        draft.host = None

    def turn_ended(self, event: TurnEnded) -> None:
        self.draft.host = None
        if event.ending:
            self.facts.ended(event.ending)

    def _add_call(
        self, event: Called | Returned, tool: str, summary: str, arguments: str, reply: str, uid: str
    ) -> CallRow:
        draft = self.draft
        host = draft.host or self._new_host(reply, event.time, uid)
        place, time = _next_place(draft.tool_count), self._time(event.time)
        if not (host.content or draft.host_calls):
            host.fingerprint = _fingerprint(event.session, reply, uid, host.timestamp, summary)
            self._messages[host.place] = host
        call = CallRow(place, host.place, draft.host_calls, tool, summary, time, False, arguments)
        draft.tool_count += 1
        draft.host_calls += 1
        self._calls[place] = call
        return call

    def _new_host(self, reply: str, time: str | None, uid: str) -> MessageRow:
        draft = self.draft
        draft.host = self._add_message("assistant", time, None, reply or uid, "")
        draft.host_reply = reply
        return draft.host

    def _add_message(
        self, kind: str, time: str | None, origin: str | None, uid: str, text: str
    ) -> MessageRow:
        draft = self.draft
        message = MessageRow(
            _next_place(draft.message_count), kind, self._time(time), origin, False, uid, text
        )
        message.used_before = (draft.input_tokens, draft.output_tokens, draft.cached_tokens)
        self._messages[message.place] = message
        draft.message_count += 1
        draft.host_calls = 0
        draft.started_at, draft.updated_at = draft.started_at or message.timestamp, message.timestamp
        if draft.recalling:
            draft.recall_turns[-1] = (draft.turn_start, message.place)
        if draft.early_asides:
            self._asides, draft.early_asides = draft.early_asides, []
        return message

    def _time(self, time: str | None) -> str:
        if time:
            self.draft.clock = time
        return self.draft.clock


def _fingerprint(session: str, reply: str, uid: str, time: str, words: str) -> int:
    """A copy keeps the reply's id or the record's, and may be given another time."""
    name = reply if len(reply) >= _UNIQUE_ID_LENGTH or not uid else uid
    if not name or name == time:  # Nothing shows whether the same words elsewhere are a copy.
        name = f"{session} {time}"
    elif len(name) < _UNIQUE_ID_LENGTH:
        name = f"{name} {time}"
    return hash64(f"{name}\0{words}")


def _next_place(count: int) -> int:
    if count >= RowId.LAST_PLACE:
        raise SessionFull
    return count
