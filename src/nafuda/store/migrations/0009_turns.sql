-- A turn's words, state and speaker are a row of `notes`, so that it is searched, ended and erased as a note is.
-- This table holds the rest.
CREATE TABLE turns (
    id TEXT PRIMARY KEY REFERENCES notes (id),
    project TEXT NOT NULL REFERENCES projects (id),
    agent TEXT NOT NULL REFERENCES agents (id),
    session TEXT NOT NULL,
    stored_at TEXT NOT NULL,       -- when its lifetime began, which for an imported turn is not its date
    files TEXT NOT NULL,
    is_summary INTEGER NOT NULL,
    run TEXT,
    branch_marker TEXT NOT NULL
);
CREATE INDEX turns_by_session ON turns (project, session);
CREATE INDEX turns_by_age ON turns (project, stored_at);

-- What holds only while something else does: a turn and a note written in it, a journal entry and a turn that it
-- quotes. Neither side refers to `notes`, because a turn has an id even if it is not stored.
CREATE TABLE links (
    dependent TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (dependent, source)
);
CREATE INDEX links_by_source ON links (source);

ALTER TABLE sessions ADD COLUMN turn TEXT;
ALTER TABLE sessions ADD COLUMN handover TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN recalled TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN recalled_bytes INTEGER NOT NULL DEFAULT 0;

-- The review reads a person's latest prompts.
CREATE INDEX notes_prompts ON notes (project, created_at) WHERE kind = 'turn' AND author_type = 'human';

-- The notes that a turn must not bring back by repeating them: those that have ended, and those that may be withheld.
CREATE INDEX notes_void ON notes (scope, ended_at) WHERE state = 'void';
CREATE INDEX notes_with_citations ON notes (scope) WHERE citations <> '[]';

-- For unasked recall: what a session still has in its context, and what became of a branch.
ALTER TABLE sessions ADD COLUMN context_after BIGINT NOT NULL DEFAULT 0;
CREATE INDEX turns_by_branch ON notes (project, branch, seq) WHERE kind = 'turn';

-- An import looks for a turn by its time as well, since a person may say the same thing thousands of times.
DROP INDEX notes_by_origin;
CREATE INDEX notes_by_origin ON notes (origin, created_at) WHERE origin IS NOT NULL;
DROP INDEX notes_by_digest;
CREATE INDEX notes_by_digest ON notes (digest, created_at);
