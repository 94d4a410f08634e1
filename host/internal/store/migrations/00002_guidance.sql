-- +goose Up

-- The history of a plugin's goals, facts and forms in one conversation or instance.
-- Its key is also its lock: of two writers who have read up to one position, one loses.
CREATE TABLE guidance (
    scope           TEXT NOT NULL,
    scope_id        TEXT NOT NULL,
    plugin          TEXT NOT NULL,
    position        BIGINT NOT NULL,
    -- NULL for the scope of an instance.
    conversation_id TEXT REFERENCES conversations (id) ON DELETE CASCADE,
    entry           TEXT NOT NULL,
    PRIMARY KEY (scope, scope_id, plugin, position)
);
CREATE INDEX guidance_by_conversation ON guidance (conversation_id);

-- The conversations that have hooks to call.
CREATE TABLE guidance_owed (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    plugin          TEXT NOT NULL,
    -- How many runs have been made for them in vain, and when the next may be.
    wakes           BIGINT NOT NULL,
    due_at          BIGINT NOT NULL,
    PRIMARY KEY (conversation_id, plugin)
);
