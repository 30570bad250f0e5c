-- Rules on a trigger, as their files were last approved.
CREATE TABLE rules (
    project TEXT NOT NULL REFERENCES projects (id),
    agent TEXT NOT NULL,           -- its id; empty for a rule of the whole project
    name TEXT NOT NULL,
    definition TEXT NOT NULL,      -- the other fields, as JSON
    fired INTEGER NOT NULL DEFAULT 0,
    fired_at TEXT,
    PRIMARY KEY (project, agent, name)
);

ALTER TABLE sessions ADD COLUMN rules_given TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN rules_due TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN checks_due TEXT NOT NULL DEFAULT '[]';
ALTER TABLE sessions ADD COLUMN check_failures INTEGER NOT NULL DEFAULT 0;

-- A write to the journal looks for the latest session of work that has an entry, which imported sessions lack.
DROP INDEX sessions_with_work;
CREATE INDEX sessions_with_work ON sessions (agent, seen_at)
    WHERE attended = 1 AND files <> '[]' AND journal_entry IS NOT NULL;
