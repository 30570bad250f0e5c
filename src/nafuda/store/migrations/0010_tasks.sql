CREATE TABLE tasks (
    seq {serial},
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects (id),
    message TEXT NOT NULL,         -- the one that opened it
    title TEXT NOT NULL,
    created_at TEXT NOT NULL,
    base TEXT,
    prerequisites TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    hold TEXT NOT NULL,
    ended_at TEXT,
    agents TEXT NOT NULL,
    summary TEXT NOT NULL,
    cost DOUBLE PRECISION,
    clone TEXT,
    branch TEXT,
    fork TEXT,
    head TEXT,
    files TEXT NOT NULL,
    editors TEXT NOT NULL,
    checks TEXT NOT NULL,
    failed_landings INTEGER NOT NULL,
    reported TEXT NOT NULL,
    is_stale INTEGER NOT NULL
);
CREATE INDEX tasks_by_ending ON tasks (project, ended_at);
CREATE INDEX tasks_with_prerequisites ON tasks (project, ended_at) WHERE prerequisites <> '[]';
CREATE INDEX tasks_stale ON tasks (project, ended_at, seq) WHERE is_stale = 1;
CREATE INDEX tasks_with_branch ON tasks (project, seq) WHERE clone IS NOT NULL;

-- `task` refers to no table, so that mail can be imported without its tasks.
ALTER TABLE messages ADD COLUMN task TEXT;
ALTER TABLE messages ADD COLUMN about TEXT;
ALTER TABLE messages ADD COLUMN awaits_answer INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN is_answer INTEGER NOT NULL DEFAULT 0;
CREATE INDEX messages_by_task ON messages (task, seq) WHERE task IS NOT NULL;

ALTER TABLE runs ADD COLUMN task TEXT;
ALTER TABLE runs ADD COLUMN answer TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN denied TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN activity TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN activity_lines INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN stop_requested_at TEXT;
CREATE INDEX runs_by_task ON runs (task, seq) WHERE task IS NOT NULL;

ALTER TABLE messages ADD COLUMN session TEXT;
ALTER TABLE sessions ADD COLUMN mail_skipped TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN tool_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN is_idle INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN waiter TEXT NOT NULL DEFAULT '';
