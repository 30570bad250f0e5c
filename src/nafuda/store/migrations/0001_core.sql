-- Times are ISO 8601 text in UTC. Flags are 0 or 1. Lists and maps are JSON text.

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    owner TEXT NOT NULL,           -- projects with one owner share a global shelf
    settings TEXT NOT NULL,        -- the approved config.toml, flattened, so that the hook reads no TOML
    global_ceiling INTEGER         -- if this project sets one
);

-- The folders and git repositories that have joined a project.
CREATE TABLE places (
    key TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id)
);

-- Every approved version of the files in .nafuda/. Only the present one keeps its text.
CREATE TABLE approved_files (
    project TEXT NOT NULL REFERENCES projects (id),
    path TEXT NOT NULL,
    digest TEXT NOT NULL,
    text TEXT,
    approved_at TEXT NOT NULL,
    PRIMARY KEY (project, path, digest)
);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id),
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    purpose TEXT NOT NULL,
    owns TEXT NOT NULL,
    client TEXT,
    command TEXT,
    passport TEXT NOT NULL,        -- as the agent reads it
    rules TEXT NOT NULL,           -- the project's, then the agent's
    retired_at TEXT,
    UNIQUE (project, name)
);

CREATE TABLE notes (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects (id),
    scope TEXT NOT NULL,           -- the address, spelled out: see memory/scopes.py
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    key_given INTEGER NOT NULL,    -- 0 if it was made from the text
    text TEXT NOT NULL,
    digest TEXT NOT NULL,          -- of the text, to know it when it is said again
    state TEXT NOT NULL CHECK (state IN ('live', 'archived', 'void', 'erased')),
    reason TEXT,
    author_type TEXT NOT NULL CHECK (author_type IN ('human', 'agent', 'service', 'unknown')),
    author_name TEXT NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT,
    lease_ends_at TEXT,
    warnings_left INTEGER NOT NULL,
    ended_at TEXT,
    ended_by TEXT,
    superseded_by TEXT,
    version INTEGER NOT NULL,
    about TEXT,
    branch TEXT,
    session TEXT,
    citations TEXT NOT NULL,
    origin TEXT,                   -- what an import knows it by
    attributes TEXT NOT NULL,      -- other tools' fields
    indexed INTEGER NOT NULL,      -- 0 until the search index has the present text
    changed BIGINT NOT NULL        -- counts up across the store with every change
);
-- A key names one live note at an address. Shelves are read through this index too.
CREATE UNIQUE INDEX notes_live ON notes (scope, key) WHERE state = 'live';
CREATE INDEX notes_by_key ON notes (scope, key);
CREATE INDEX notes_by_digest ON notes (digest);
CREATE INDEX notes_by_change ON notes (changed);
CREATE INDEX notes_expiring ON notes (expires_at) WHERE expires_at IS NOT NULL AND state IN ('live', 'archived');
CREATE INDEX notes_lapsing ON notes (lease_ends_at) WHERE state = 'live' AND warnings_left = 0;
CREATE INDEX notes_unindexed ON notes (seq) WHERE indexed = 0;

-- Branches that have notes, each with a mark by which the clone that had it can tell what became of it.
CREATE TABLE branches (
    project TEXT NOT NULL REFERENCES projects (id),
    name TEXT NOT NULL,
    mark TEXT NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE sessions (
    project TEXT NOT NULL REFERENCES projects (id),
    id TEXT NOT NULL,
    agent TEXT REFERENCES agents (id),
    client TEXT NOT NULL,
    started_at TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    ended_at TEXT,
    attended INTEGER NOT NULL,
    briefings INTEGER NOT NULL,
    briefing_due INTEGER NOT NULL,
    prompts INTEGER NOT NULL,
    asked TEXT NOT NULL,
    files TEXT NOT NULL,
    outcome TEXT NOT NULL,
    journal_entry TEXT,
    notes_seen TEXT NOT NULL,
    mail_seen BIGINT NOT NULL,
    skills_offered TEXT NOT NULL,
    last_event TEXT NOT NULL,
    last_wiring TEXT NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX sessions_by_activity ON sessions (agent, seen_at);
CREATE INDEX sessions_with_work ON sessions (agent, seen_at) WHERE attended = 1 AND files <> '[]';

-- What sessions were told. A text that was told many times is stored once.
CREATE TABLE told_texts (
    digest TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    notes TEXT NOT NULL            -- the ids of the notes in it, between spaces
);
CREATE TABLE tellings (
    seq {serial},
    project TEXT NOT NULL REFERENCES projects (id),
    session TEXT NOT NULL,
    told_at TEXT NOT NULL,
    occasion TEXT NOT NULL,
    digest TEXT NOT NULL
);
CREATE INDEX tellings_by_session ON tellings (project, session);

CREATE TABLE messages (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects (id),
    sender_type TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    thread TEXT NOT NULL,
    sent_at TEXT NOT NULL,
    read_at TEXT,
    wake INTEGER NOT NULL,
    once TEXT,                     -- the sender's own id for it
    cause TEXT,                    -- the message that woke its sender
    hops INTEGER NOT NULL
);
-- Not a partial index: SQLite would rate that no better than the next one, and read all old mail.
CREATE INDEX messages_unread ON messages (project, recipient, read_at, seq);
CREATE INDEX messages_by_recipient ON messages (project, recipient, seq);
CREATE INDEX messages_by_thread ON messages (thread);
CREATE UNIQUE INDEX messages_once ON messages (project, sender, once, recipient) WHERE once IS NOT NULL;

CREATE TABLE plans (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL REFERENCES agents (id),
    goal TEXT NOT NULL,
    steps TEXT NOT NULL,
    created_at TEXT NOT NULL,
    closed_at TEXT
);
CREATE INDEX plans_by_agent ON plans (agent, closed_at);

-- Single values that need no table: a count of refusals, a pause, a heartbeat.
CREATE TABLE marks (
    project TEXT NOT NULL REFERENCES projects (id),
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (project, name)
);
