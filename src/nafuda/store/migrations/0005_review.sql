-- What a person has already seen of a note or a skill, as the keys of the reasons that they waved through.
CREATE TABLE reviewed (
    project TEXT NOT NULL REFERENCES projects (id),
    subject TEXT NOT NULL,         -- a note's id, or a skill's path
    seen TEXT NOT NULL,            -- keys, between spaces
    PRIMARY KEY (project, subject)
);

-- The latest actions of a review, each with what it takes to undo it.
CREATE TABLE review_actions (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects (id),
    summary TEXT NOT NULL,
    changes TEXT NOT NULL
);

-- The archive has no bound, so the queue finds the latest refusals without reading it.
CREATE INDEX notes_refused ON notes (scope, seq) WHERE state = 'archived' AND reason = 'refused: the shelf was full';

CREATE INDEX tellings_by_text ON tellings (digest);
CREATE INDEX sessions_by_start ON sessions (project, started_at);
