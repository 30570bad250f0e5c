"""An import's transaction, which takes effect all at once and yet never keeps other writers waiting for long.

New notes are stored as the import goes, hidden (see `store/imports.py`). Any other change is deferred to the end.
A small import is over before it has to make way, so it is one transaction of the database's.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nafuda.backend.context import Context
from nafuda.base.errors import Conflict, StoreError
from nafuda.store import agents, erasing, imports, indexing, notes, projects, search
from nafuda.store.database import Row
from nafuda.store.notes import ERASED, TURN, Note
from nafuda.store.search import IndexEntry

MAX_HOLD_SECONDS = 0.15  # after which the write lock is given up, at the next chance
_REST_SECONDS = 0.03  # before it is taken again
_BATCH_SIZE = 200
# Every commit rewrites pages all over the indexes, so many notes are made ready, without the lock, for each.
_BUFFER_BYTES = 3_000_000
_NOTE_OVERHEAD = 1000


@contextmanager
def begin(ctx: Context) -> Iterator["ImportTransaction"]:
    """Run an import within an operation. Unless the block calls `keep`, nothing of it remains."""
    with imports.try_lock(ctx.db, ctx.project.id) as is_alone:
        if not is_alone:
            raise Conflict("Another import into this project is running. Import again when it has ended.")
        for project, seqs in imports.list_unfinished(ctx.db):
            if project == ctx.project.id:  # an earlier try, which a server died in
                with ctx.db.outside_transaction():
                    imports.delete_unfinished(ctx.db, project, seqs)
        transaction = ImportTransaction(ctx)
        try:
            yield transaction
        finally:
            transaction.close()


class ImportTransaction:
    """Stores an import's notes, and holds back its other changes until `finish`."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._db = ctx, ctx.db
        self._deadline = time.monotonic() + MAX_HOLD_SECONDS
        self._last_erasure = erasing.last_erasure(ctx.db, ctx.project.id)
        self._last_change = notes.latest_change(ctx.db)
        self._deferred: list[Callable[[], object]] = []
        self._seqs = self._unused = self._in_feed = range(0)
        self._buffer: list[tuple[Row, IndexEntry | None, tuple[str, str] | None]] = []
        self._buffer_bytes = 0
        self._sizes = search.Sizes()
        self._scopes: set[str] = set()
        self._is_kept = self._met_erasure = False
        if not ctx.project.settings:  # it is new, and no folder may lead to it yet
            for place in projects.remove_places(ctx.db, ctx.project.id):
                self.defer(projects.add_place, ctx.db, place, ctx.project.id)

    def defer(self, function: Callable[..., object], *arguments: object) -> None:
        """Make a change that others could see, when the import finishes."""
        self._deferred.append(lambda: function(*arguments))

    def pause(self, *, write: bool) -> None:
        """Let other writers in, if it is time. Call it before each step, and say whether that will write."""
        if time.monotonic() > self._deadline or (write and not self._db.writing):
            self._commit_and_begin(write=write)

    def reserve(self, count: int) -> None:
        """Make room for all the notes and turns that may be added."""
        self.pause(write=True)
        self._seqs = self._unused = imports.reserve_seqs(self._db, count) if count else range(0)

    def has_added(self, note: Note) -> bool:
        return note.seq in self._seqs

    def add(self, note: Note, source_end: str | None = None) -> None:
        """Add a new note, and perhaps a record of how it ends at its source. Queries find it after `flush`."""
        note, self._unused = note.replace(seq=self._unused[0]), self._unused[1:]
        self._scopes.add(note.scope)
        if note.kind != TURN:
            self._in_feed = range(self._seqs.start, note.seq + 1)
        entry = None if note.state == ERASED else indexing.build_entry(search.PendingNote.of(note))
        self._buffer.append(
            (notes.to_loadable(note), entry, None if source_end is None else (note.id, source_end))
        )
        self._buffer_bytes += _NOTE_OVERHEAD + len(note.text)
        if self._buffer_bytes >= _BUFFER_BYTES:
            self.flush()
            self._commit_and_begin(write=False)

    def flush(self) -> None:
        """Store the notes that were added, and go on in a transaction that sees them all."""
        for start in range(0, len(self._buffer) or 1, _BATCH_SIZE):
            self.pause(write=True)
            batch = self._buffer[start : start + _BATCH_SIZE]
            entries = [entry for _, entry, _ in batch if entry]
            notes.load(self._db, [row for row, _, _ in batch])
            imports.put_source_ends(self._db, self._ctx.project.id, [end for _, _, end in batch if end])
            search.insert_entries(self._db, entries)
            self._sizes.count(entries, +1)
        self._buffer, self._buffer_bytes = [], 0

    def finish(self) -> list[Note]:
        """Begin the last transaction, in which the notes appear, and make the deferred changes.

        Return the notes that others have written or changed meanwhile.
        """
        ctx = self._ctx
        self.flush()
        changed = [
            note for note in notes.list_changed(self._db, self._last_change) if not self.has_added(note)
        ]
        for scope in self._scopes:
            notes.require_lock(self._db, ctx.project.id, scope)
        self._sizes.store(self._db)
        if self._in_feed:
            imports.add_to_feed(self._db, self._in_feed)
        ctx.project = projects.get(self._db, ctx.project.id) or ctx.project
        ctx.agents = agents.list_by_project(self._db, ctx.project.id)
        for change in self._deferred:
            change()
        return changed

    def keep(self) -> None:
        """Leave the finished import for the operation to commit."""
        indexing.catch_up(self._db)
        self._is_kept = True

    def close(self) -> None:
        if not self._is_kept:
            with suppress(StoreError):  # what is left stays hidden, and a later import deletes it
                self._db.finish(commit=False)
                imports.delete_unfinished(self._db, self._ctx.project.id, self._seqs)
                if self._met_erasure:  # so that it too leaves no trace in the files
                    with self._db.transaction(write=True):
                        erasing.clean_index(self._db)
                    self._db.purge()
                self._db.begin(write=False)

    def _commit_and_begin(self, *, write: bool) -> None:
        db, project, was_writing = self._db, self._ctx.project.id, self._db.writing
        if was_writing and self._seqs:
            imports.hide(db, project, self._seqs)
        db.finish(commit=True)
        if was_writing and write:
            time.sleep(_REST_SECONDS)
        db.begin(write=write)
        self._deadline = time.monotonic() + MAX_HOLD_SECONDS
        if write and self._seqs and not imports.unhide(db, self._seqs):
            raise Conflict("The store was replaced during the import, so nothing was imported. Import again.")
        if erasing.last_erasure(db, project) != self._last_erasure:
            self._met_erasure = True
            raise Conflict("Something was erased during the import, so nothing was imported. Import again.")
