"""Writing, keeping, forgetting and restoring notes. A note becomes live only through `shelve`."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from nafuda.backend.context import Context
from nafuda.base import clock
from nafuda.base.authors import HUMAN, SERVICE
from nafuda.base.errors import BadInput, Conflict, NotAllowed
from nafuda.base.labels import escape_labels
from nafuda.base.record import Record
from nafuda.base.secrets import mask
from nafuda.base.text import clip, count, new_id, one_line, size, storable
from nafuda.git.citations import MAX_CITATIONS, Citation
from nafuda.memory import journal, keys, lifetimes, overflow, reading, scopes, shelves, turns
from nafuda.store import notes
from nafuda.store.notes import ARCHIVED, FACT, KINDS, LIVE, OBSERVATION, TURN, VOID, Note

MAX_NOTE_BYTES = 64 * 1024
_LINE = re.compile(
    r"(?:[-?*] )?(?:\([^\[]*\) )?\[(?P<key>[^ \]]+) \d{4}-\d\d-\d\d[^\]]*\] (?P<text>.+)", re.DOTALL
)
_QUOTED_BYTES = 300
_CHOSEN_END = "nafuda.chosen_end"  # the attribute with the `expires_at` that a person gave
_INVISIBLE = " \t\n\u200b\u200c\u200d\u2060\ufeff"


class NewNote(Record):
    """A note as its writer gives it."""

    text: str
    key: str | None = None
    kind: str | None = None
    at: str | None = None
    ttl: str | None = None
    about: str | None = None
    citations: tuple[Citation, ...] = ()
    replaces: Sequence[str] = ()
    if_version: int | None = None  # the version of the key that the writer read; 0 for none
    attributes: dict[str, Any] | None = None
    archive: Sequence[str] = ()  # notes that still hold, to take off their shelves to make room


class Written(Record):
    """The result of a write."""

    note: Note
    notices: list[str]  # what the writer should know

    def __str__(self) -> str:
        return " ".join([f"Remembered as {self.note.key}.", *self.notices])

    def as_json(self) -> dict[str, Any]:
        return {**self.note.as_json(), "notices": self.notices}


class Erased(Record):
    """The result of an erasure."""

    erased: int  # notes, or turns
    notices: list[str]  # what the person should know

    def __str__(self) -> str:
        done = f"Erased {count(self.erased, 'record')}. Exports, and backups that you made, are not touched."
        return " ".join([done, *self.notices])


def write(ctx: Context, new_note: NewNote, *, archive_if_refused: bool = True) -> Written:
    """Validate a new note and put it on its shelf. A repeat of a stored note updates that note instead."""
    new_note = _without_label(ctx, new_note)
    text, secrets = clean_text(new_note.text)
    in_labels = (kind for word in (new_note.key, new_note.about) for kind in keys.mask_secrets(word or "")[1])
    secrets = list(dict.fromkeys([*secrets, *in_labels]))
    replaced = [_find_named(ctx, name, new_note.at, "replaces") for name in dict.fromkeys(new_note.replaces)]
    note = _build_note(ctx, new_note, text, replaced)
    _check_version(ctx, note, new_note.if_version)
    archived = [_archive(ctx, name, new_note.at) for name in dict.fromkeys(new_note.archive)]
    duplicate = _find_duplicate(ctx, note)
    notices = [f"Archived {old.key}; recall still finds it." for old in archived]
    if secrets:
        notices.append(f"A secret ({', '.join(secrets)}) was masked. Note where it is kept instead.")
    if duplicate and duplicate.state == LIVE:
        notices.append("It was known already, and is stored once.")
    if duplicate and duplicate.written_by.is_person and not ctx.author.is_person:
        outdated = _live_with_key(ctx, note) if note.key_given else None
        supersede(ctx, [*replaced, outdated] if outdated else replaced, duplicate)
        note = duplicate
    else:
        note = _merge_duplicate(ctx, duplicate, note) if duplicate else _finalize_key(ctx, note)
        note = shelve(ctx, note, replaced, archive_if_refused=archive_if_refused)
    if new_note.ttl and _is_lifetime_fixed(ctx, note):
        notices.append("A person has set its lifetime, which stays.")
    turns.link(ctx, note)
    (seen,) = reading.mark_withheld(ctx, [note])
    if seen.state != LIVE:
        notices.append(f"It is stored but not in the briefing: {seen.reason}.")
    return Written(seen, notices)


def keep(ctx: Context, note: Note) -> Note:
    """Renew a note's lease. An archived note is restored, since its last warning may still be on screen."""
    if note.state == LIVE:
        return notes.update(ctx.db, note, **lifetimes.new_lease(ctx, note))
    if note.state == ARCHIVED:
        require_free_key(ctx, note, "To put this one in its place, restore it.")
        return restore(ctx, note)
    raise BadInput(
        f"The note {note.key!r} is void ({note.reason}). If it holds, restore it or write it again."
    )


def forget(ctx: Context, note: Note) -> Note:
    """Make a note void, unless it is already."""
    overflow.reset_refusal_count(ctx)
    return note if note.state == VOID else void(ctx, note, f"forgotten by {ctx.author}")


def restore(ctx: Context, note: Note) -> Note:
    """Put a note back on its shelf, or on the project's if its branch has ended. A turn has no shelf."""
    if note.state == LIVE:
        return note
    require_may_change(ctx, note)
    if (note.ended_by or "").partition(":")[0] == HUMAN and not ctx.author.is_person:
        raise NotAllowed(f"A person removed the note {note.key!r}, and only a person can restore it.")
    if note.kind == TURN:
        note = notes.update(ctx.db, note, state=ARCHIVED, reason=None, ended_at=None, ended_by=None)
    else:
        note = _shelve_again(ctx, note)
    journal.rewrite_dependents(ctx, note)
    return note


def shelve(
    ctx: Context,
    note: Note,
    replaced: Sequence[Note] = (),
    *,
    has_room: bool = False,
    archive_if_refused: bool = False,
) -> Note:
    """Make the note live, superseding its key and `replaced`, or raise ShelfFull. It may be stored already.

    `has_room` skips the size check, for a writer that has made room for many notes at once.
    `archive_if_refused` is for a writer that keeps no draft, whose text would be lost.
    """
    note = note.replace(state=LIVE, reason=None, ended_at=None, ended_by=None, superseded_by=None)
    note = note.replace(branch=scopes.branch_of(note.scope), **lifetimes.new_lease(ctx, note))
    earlier = [
        other for other in notes.list_valid_by_key(ctx.db, note.scope, note.key) if other.id != note.id
    ]
    if not notes.get(ctx.db, note.id):
        note = note.replace(version=notes.latest_version(ctx.db, note.scope, note.key) + 1)
    before = None if has_room else shelves.load(ctx, note.scope, note.kind)
    superseded = [*replaced, *(other for other in earlier if _can_supersede(ctx, other))]
    supersede(ctx, superseded, note)
    if before:
        after = shelves.load(ctx, note.scope, note.kind) if superseded else before
        if not shelves.make_room(ctx, after, note):
            refusal = overflow.refuse if archive_if_refused else overflow.no_room
            raise refusal(ctx, note, before, after)
    overflow.reset_refusal_count(ctx)
    lifetimes.track_branch(ctx, note.scope)
    return notes.save(ctx.db, note)


def void(ctx: Context, note: Note, reason: str, superseded_by: str | None = None) -> Note:
    """Make the note void. Its text stays, with who ended it and why."""
    require_may_change(ctx, note)
    if note.state == LIVE:
        ctx.invalidated.append(shelves.label_start(note))
    ending = {"ended_at": ctx.now, "ended_by": str(ctx.author), "superseded_by": superseded_by}
    note = notes.update(ctx.db, note, state=VOID, reason=reason, **ending)
    journal.rewrite_dependents(ctx, note)
    return note


def supersede(ctx: Context, old: Sequence[Note], new: Note) -> None:
    """Make the old notes void, with the new one as their successor."""
    for note in {note.id: note for note in old if note.id != new.id}.values():
        reason = "superseded" if note.key == new.key else f"superseded by {new.key}"
        void(ctx, note, reason, superseded_by=new.id)


def foreign_attributes(note: Note) -> dict[str, Any]:
    """Return the attributes that other tools have set, which the note's next version inherits."""
    return {name: value for name, value in (note.attributes or {}).items() if not name.startswith("nafuda.")}


def require_may_change(ctx: Context, note: Note) -> None:
    """Raise NotAllowed if a person wrote the note and the caller is not one."""
    if note.written_by.is_person and not ctx.author.is_person and note.kind != TURN:
        raise NotAllowed(
            f"A person wrote the note {note.key!r}, and only a person can change it. "
            "If it is wrong, send mail to human."
        )


def find_key_holder(ctx: Context, note: Note) -> Note | None:
    """Return the other live note that shelving this one would supersede, if any."""
    if note.scope == scopes.of_ended_branches(ctx) and note.key_given:
        note = note.replace(scope=scopes.resolve(ctx, scopes.PROJECT))
    holder = _live_with_key(ctx, note)
    return holder if holder and holder.id != note.id else None


def require_free_key(ctx: Context, note: Note, advice: str, replaced: Sequence[Note] = ()) -> None:
    """Raise Conflict, quoting the note that has this one's key, unless that is among those to be replaced."""
    if (holder := find_key_holder(ctx, note)) and all(holder.id != old.id for old in replaced):
        raise Conflict(f"Another note has the key {note.key!r}: {quote(holder)}. {advice}")


def quote(note: Note) -> str:
    """Return the start of a note and its author, for use within a sentence."""
    return f"“{clip(one_line(note.text), _QUOTED_BYTES).replace('”', '″')}”, by {note.written_by}"


def with_chosen_lifetime(note: Note, expires_at: str | None) -> Note:
    """Return the note with a lifetime that a person has chosen, which no agent's repeat of it changes."""
    return note.replace(
        expires_at=expires_at, attributes={**(note.attributes or {}), _CHOSEN_END: expires_at}
    )


def keep_chosen_lifetime(ctx: Context, stored: Note, new: Note) -> Note:
    """Return the new note with the lifetime that a person gave the stored one, if it only says that again."""
    if not _is_lifetime_fixed(ctx, stored):
        return new
    from nafuda.memory import repeats  # slow to import

    is_repeat = new.id == stored.id or repeats.find(new, stored)
    return with_chosen_lifetime(new, stored.expires_at) if is_repeat else new


def clean_text(text: str) -> tuple[str, list[str]]:
    """Validate a note's text. Return it as it is stored, and the kinds of secret that were masked in it."""
    if len(text) > MAX_NOTE_BYTES or size(text) > MAX_NOTE_BYTES:
        raise BadInput("A note may have at most 64 KiB. Keep the text in a file, and note where it is.")
    text = storable(text).replace("\r\n", "\n").strip()
    if not text.strip(_INVISIBLE):
        raise BadInput("The note is empty. Give its text; to remove a note, use forget.")
    return mask(text)


def _is_lifetime_fixed(ctx: Context, note: Note) -> bool:
    """Whether a person chose the note's present lifetime, and the caller is not one."""
    return not ctx.author.is_person and (_CHOSEN_END, note.expires_at) in (note.attributes or {}).items()


def _shelve_again(ctx: Context, note: Note) -> Note:
    if note.scope == scopes.of_ended_branches(ctx):
        scope = scopes.resolve(ctx, scopes.PROJECT)
        key = note.key if note.key_given else keys.make_unique(ctx, scope, note.key, note.id)
        note = note.replace(scope=scope, key=key)
    expired = note.expires_at and note.expires_at <= ctx.now
    return shelve(ctx, note.replace(expires_at=None) if expired else note)


def _without_label(ctx: Context, new_note: NewNote) -> NewNote:
    """Turn a note's line, as the briefing or recall printed it, back into that note."""
    line = _LINE.fullmatch(new_note.text.strip())
    labelled = notes.list_by_key(ctx.db, scopes.for_search(ctx), storable(line["key"])) if line else []
    same = [note for note in labelled if line and _fold(note.text) == _fold(line["text"])]
    if not same:
        return new_note
    from_label = {
        name: getattr(new_note, name) or getattr(same[-1], name) for name in ("at", "kind", "about")
    }
    return new_note.replace(text=same[-1].text, **from_label)


def _build_note(ctx: Context, new_note: NewNote, text: str, replaced: list[Note]) -> Note:
    # A consolidation goes where the notes that it replaces were.
    shelved = [old for old in replaced if old.kind != TURN]
    template = shelved[0] if len({(old.at, old.kind) for old in shelved}) == 1 else None
    about = keys.clean(new_note.about) if new_note.about and new_note.about.strip() else None
    kind = (new_note.kind or (OBSERVATION if about else template.kind if template else FACT)).strip().lower()
    if kind not in KINDS:
        raise BadInput(f"{kind[:40]!r} is not a kind of note. Choose one of {', '.join(KINDS)}.")
    if template and template.kind == kind:
        default_address = template.at
    elif ctx.author.type == SERVICE and not ctx.hints.chosen:
        default_address = scopes.PROJECT
    else:
        default_address = scopes.AGENT
    scope = scopes.resolve(ctx, new_note.at or default_address)
    if kind != FACT and not scopes.agent_of(ctx, scope):
        raise BadInput(f"Only facts are shared. Make this {kind} a fact, or keep it at agent.")
    if len(new_note.citations) > MAX_CITATIONS:
        raise BadInput(f"A note may have at most {MAX_CITATIONS} citations. Keep the ones that prove it.")
    return Note(
        id=new_id("n"),
        project=ctx.project.id,
        scope=scope,
        kind=kind,
        key=keys.from_text(text) if new_note.key is None else keys.clean(new_note.key),
        key_given=new_note.key is not None,
        text=text,
        written_by=ctx.author,
        created_at=ctx.now,
        expires_at=None if new_note.ttl is None else clock.shift(ctx.now, clock.parse_duration(new_note.ttl)),
        about=about,
        session=ctx.caller.session,
        citations=tuple(new_note.citations),
        attributes=new_note.attributes,
    )


def _finalize_key(ctx: Context, note: Note) -> Note:
    """Make a generated key unique. A given key inherits other tools' attributes, unless the note has its own."""
    if not note.key_given:
        return note.replace(key=keys.make_unique(ctx, note.scope, note.key, note.id))
    if not (earlier := _live_with_key(ctx, note)):
        return note
    if note.attributes is None:
        note = note.replace(attributes=foreign_attributes(earlier) or None)
    return keep_chosen_lifetime(ctx, earlier, note)


def _find_duplicate(ctx: Context, note: Note) -> Note | None:
    """Return the live or archived note that this one repeats, if any."""
    # The digest finds only the same spelling. A generated key is the same in any letter case.
    candidates = [
        *notes.list_valid_by_text(ctx.db, note.text),
        *notes.list_valid_by_key(ctx.db, note.scope, keys.from_text(note.text)),
        *notes.list_live(ctx.db, [note.scope]),
    ]
    folded = _fold(note.text)
    duplicates = [
        other
        for other in candidates
        if _fold(other.text) == folded
        and (other.scope, other.kind, other.about) == (note.scope, note.kind, note.about)
        and (other.key == note.key or not (other.key_given and note.key_given))
        and (
            other.state == LIVE
            or (_can_supersede(ctx, other) and (note.key_given or not _live_with_key(ctx, other)))
        )
    ]
    return max(duplicates, key=lambda other: other.state == LIVE, default=None)


def _fold(text: str) -> str:
    """Normalize a text for finding duplicates: Unicode form, spacing, case, final punctuation and escaped labels."""
    return escape_labels(one_line(unicodedata.normalize("NFKC", text)).casefold()).rstrip(".。! ")


def _live_with_key(ctx: Context, note: Note) -> Note | None:
    valid = notes.list_valid_by_key(ctx.db, note.scope, note.key)
    return next((other for other in valid if other.state == LIVE), None)


def _merge_duplicate(ctx: Context, duplicate: Note, note: Note) -> Note:
    """Return the stored duplicate, updated from the new note.

    It keeps its time to live, unless the new note has one or gives the key, and its citations that still hold.
    """
    taken_over = note.written_by.is_person or duplicate.state != LIVE
    merged = duplicate.replace(
        key=note.key if note.key_given else duplicate.key,
        key_given=duplicate.key_given or note.key_given,
        text=note.text,
        written_by=note.written_by if taken_over else duplicate.written_by,
        created_at=duplicate.created_at if duplicate.state == LIVE else note.created_at,
        session=duplicate.session if duplicate.state == LIVE else note.session,
        expires_at=note.expires_at or (None if note.key_given else duplicate.expires_at),
        citations=note.citations or tuple(filter(ctx.checkout.holds, duplicate.citations)),
        attributes={**(duplicate.attributes or {}), **(note.attributes or {})} or None,
    )
    return keep_chosen_lifetime(ctx, duplicate, merged)


def _can_supersede(ctx: Context, other: Note) -> bool:
    """Whether a new note with its key ends this one. An agent cannot end a person's archived note."""
    return other.state == LIVE or (
        other.state == ARCHIVED and (ctx.author.is_person or not other.written_by.is_person)
    )


def _archive(ctx: Context, name: str, at: str | None) -> Note:
    note = _find_named(ctx, name, at, "archive")
    require_may_change(ctx, note)
    return shelves.archive(ctx, note, f"archived by {ctx.author}") if note.state == LIVE else note


def _find_named(ctx: Context, name: str, at: str | None, argument: str) -> Note:
    """Return the note that an argument of a write names. One at the write's own address comes first."""
    here = at and notes.has_key(ctx.db, [scopes.resolve(ctx, at)], keys.normalize(name))
    note = reading.find(ctx, name, at if here else None)
    if note.state == VOID:
        raise BadInput(f"The note {note.key!r} is gone already ({note.reason}). Leave it out of {argument}.")
    return note


def _check_version(ctx: Context, note: Note, expected: int | None) -> None:
    if expected is None:
        return
    if not note.key_given:
        raise BadInput("A version belongs to a key. Give the key of the note that was read.")
    if expected == 0 and ctx.author.is_person:
        require_free_key(ctx, note, "Choose another key, or edit that note.")
    actual = present.version if (present := _live_with_key(ctx, note)) else 0
    if actual != expected:
        raise Conflict(f"The note {note.key!r} is at version {actual}, not {expected}. Read it again first.")
