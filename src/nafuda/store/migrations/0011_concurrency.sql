-- Writers that do not wait for each other.

-- An import stores its notes bit by bit under seqs that it has reserved. They are hidden while it has a row here.
CREATE TABLE unfinished_imports (
    first_seq INTEGER PRIMARY KEY,
    last_seq INTEGER NOT NULL,
    project TEXT NOT NULL REFERENCES projects (id)
);
-- Until they next change, a finished import's notes stand in the change feed at their seq plus `change_offset`.
CREATE TABLE imports (first_seq INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL, change_offset INTEGER NOT NULL);

-- `agent` no longer refers to `agents`, since an import stores turns before it adds their agents.
CREATE TABLE new_turns (
    id TEXT PRIMARY KEY REFERENCES notes (id),
    project TEXT NOT NULL REFERENCES projects (id),
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    stored_at TEXT NOT NULL,
    files TEXT NOT NULL,
    is_summary INTEGER NOT NULL,
    run TEXT,
    branch_marker TEXT NOT NULL
);
INSERT INTO new_turns SELECT * FROM turns;
DROP TABLE turns;
ALTER TABLE new_turns RENAME TO turns;
CREATE INDEX turns_by_session ON turns (project, session);
CREATE INDEX turns_by_age ON turns (project, stored_at);

-- A session's latest events, by which one that was kept for later is recorded only once.
ALTER TABLE sessions ADD COLUMN handled TEXT NOT NULL DEFAULT '[]';

-- Erasing a note looks for those that it superseded.
CREATE INDEX notes_by_successor ON notes (superseded_by) WHERE superseded_by IS NOT NULL;

-- Errors are grouped by the template of their message. An older incident gets one when its error is next seen.
ALTER TABLE incidents ADD COLUMN scope TEXT;
ALTER TABLE incidents ADD COLUMN template TEXT NOT NULL DEFAULT '';
CREATE INDEX incidents_by_scope ON incidents (project, scope);
