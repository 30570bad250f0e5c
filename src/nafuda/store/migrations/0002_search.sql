-- The search index. All of it is derived from `notes`, and store/search.py explains it.

CREATE TABLE search_entries (
    seq INTEGER PRIMARY KEY,       -- the note's
    part TEXT NOT NULL,
    thread TEXT,                   -- the session, for a journal note
    terms TEXT NOT NULL,           -- of the text, in order, between spaces
    tags TEXT NOT NULL             -- whatever else finds the note
);
CREATE INDEX search_entries_by_part ON search_entries (part, seq);
CREATE INDEX search_entries_by_thread ON search_entries (part, thread, seq) WHERE thread IS NOT NULL;

CREATE TABLE search_parts (part TEXT PRIMARY KEY, notes INTEGER NOT NULL, terms INTEGER NOT NULL);

CREATE TABLE search_vectors (
    seq INTEGER PRIMARY KEY REFERENCES search_entries (seq) ON DELETE CASCADE,
    model TEXT NOT NULL,
    vector BLOB NOT NULL
);
