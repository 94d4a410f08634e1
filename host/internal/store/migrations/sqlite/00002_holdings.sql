-- +goose Up

-- What a conversation has outside the journal, and where. The bits of has and lost
-- are 1 for a browser, 2 for a sandbox and 4 for files.
CREATE TABLE holdings (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations (id) ON DELETE CASCADE,
    -- The conversation whose runs drive this one's: itself, unless it is a subagent's.
    root_id         TEXT NOT NULL,
    node            TEXT NOT NULL,
    process         TEXT NOT NULL,
    folder          TEXT NOT NULL,
    has             INTEGER NOT NULL,
    -- What the agent has yet to be told is gone.
    lost            INTEGER NOT NULL
) STRICT;
CREATE INDEX holdings_by_root ON holdings (root_id);
CREATE INDEX holdings_by_folder ON holdings (folder);

-- The node that last started on a folder of workspaces that was in use before.
CREATE TABLE folders (
    id   TEXT PRIMARY KEY,
    node TEXT NOT NULL
) STRICT;
