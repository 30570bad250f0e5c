-- The runs that were started for a message and did not handle it.
ALTER TABLE messages ADD COLUMN tries INTEGER NOT NULL DEFAULT 0;
CREATE INDEX messages_waking ON messages (project, recipient, seq) WHERE wake = 1 AND read_at IS NULL;

CREATE TABLE runs (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects (id),
    agent TEXT NOT NULL REFERENCES agents (id),
    program TEXT NOT NULL,         -- a client's name, or "command"
    machine TEXT NOT NULL,
    cause TEXT NOT NULL,           -- of the messages that woke it, the one furthest along its chain
    hops INTEGER NOT NULL,
    mail TEXT NOT NULL,            -- the ids of all that it was given
    started_at TEXT NOT NULL,
    heard_at TEXT NOT NULL,        -- its waker's last sign of life
    ended_at TEXT,
    outcome TEXT NOT NULL,
    summary TEXT NOT NULL,
    output TEXT NOT NULL,
    diff TEXT NOT NULL,
    branch TEXT,
    session TEXT,
    tokens BIGINT,
    cost DOUBLE PRECISION
);
-- Two wakers may race to start the same agent; the loser's insert fails.
CREATE UNIQUE INDEX runs_one_at_a_time ON runs (project, agent) WHERE ended_at IS NULL;
CREATE INDEX runs_by_ending ON runs (project, ended_at);
CREATE INDEX runs_by_agent ON runs (agent, started_at);
CREATE INDEX runs_by_project ON runs (project, started_at);
