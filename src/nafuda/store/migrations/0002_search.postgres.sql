-- The search index. All of it is derived from `notes`, and store/search.py explains it.

CREATE TABLE search_entries (
    seq BIGINT PRIMARY KEY,        -- the note's
    part TEXT NOT NULL,
    thread TEXT,                   -- the session, for a journal note
    terms TEXT NOT NULL,           -- of the text, in order, between spaces
    tags TEXT NOT NULL             -- whatever else finds the note
);
CREATE INDEX search_entries_by_part ON search_entries (part, seq);
CREATE INDEX search_entries_by_thread ON search_entries (part, thread, seq) WHERE thread IS NOT NULL;

CREATE TABLE search_parts (part TEXT PRIMARY KEY, notes BIGINT NOT NULL, terms BIGINT NOT NULL);

CREATE TABLE search_vectors (
    seq BIGINT PRIMARY KEY REFERENCES search_entries (seq) ON DELETE CASCADE,
    model TEXT NOT NULL,
    vector BYTEA NOT NULL
);

-- Which notes hold a term, and no more: the terms come ready-made, and ranking happens elsewhere.
CREATE TABLE search_postings (seq BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL);
-- Every search would read the whole list of pending entries, so it is kept short.
CREATE INDEX search_postings_by_term ON search_postings USING GIN (terms) WITH (gin_pending_list_limit = 256);
