-- A reader is one checkout on one machine, since a path means nothing elsewhere.
CREATE TABLE log_readers (
    project TEXT NOT NULL REFERENCES projects (id),
    reader TEXT NOT NULL,
    version INTEGER NOT NULL,      -- counts up; of two wakers that read the same lines, only the first can store them
    begun TEXT NOT NULL,           -- the watches whose files have been given a place to start from
    troubles TEXT NOT NULL,        -- the logs that the person knows cannot be read, and why
    PRIMARY KEY (project, reader)
);

CREATE TABLE log_positions (
    project TEXT NOT NULL REFERENCES projects (id),
    reader TEXT NOT NULL,
    id TEXT NOT NULL,
    position TEXT NOT NULL,
    PRIMARY KEY (project, reader, id)
);

CREATE TABLE incidents (
    project TEXT NOT NULL REFERENCES projects (id),
    key TEXT NOT NULL,
    recipient TEXT NOT NULL,
    log TEXT NOT NULL,
    headline TEXT NOT NULL,
    count INTEGER NOT NULL,        -- since it was last reported
    total INTEGER NOT NULL,
    reported_at TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (project, key)
);
CREATE INDEX incidents_by_time ON incidents (project, seen_at);

-- What each audit found when it last ran, as digests, so that only what is new is mailed.
CREATE TABLE findings (
    project TEXT NOT NULL REFERENCES projects (id),
    audit TEXT NOT NULL,
    key TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (project, audit, key)
);
