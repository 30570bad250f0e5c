CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (id),
    type TEXT NOT NULL CHECK (type IN ('human', 'agent', 'service')),
    name TEXT NOT NULL,            -- as it was when the token was made
    agent TEXT REFERENCES agents (id),
    read_only INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT,
    revoked_at TEXT,
    digest TEXT NOT NULL UNIQUE    -- of the secret, which is never stored
);

-- What a token's recent writes answered, so that a retry is answered again and not done again.
CREATE TABLE receipts (
    token TEXT NOT NULL REFERENCES tokens (id),
    key TEXT NOT NULL,
    number BIGINT NOT NULL,        -- counts up for each token
    created_at TEXT NOT NULL,
    request TEXT,                  -- its digest; this and the answer are cleared when any note is erased
    answer TEXT,
    PRIMARY KEY (token, key)
);
CREATE INDEX receipts_by_number ON receipts (token, number);
CREATE INDEX receipts_by_age ON receipts (created_at);
