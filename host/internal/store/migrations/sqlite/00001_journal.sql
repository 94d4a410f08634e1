-- +goose Up
-- Times are microseconds since 1970, and 0 where there is none. JSON is kept as text.

CREATE TABLE conversations (
    id          TEXT PRIMARY KEY,
    instance_id TEXT NOT NULL,
    agent       TEXT NOT NULL,
    owner       TEXT NOT NULL,
    title       TEXT NOT NULL,
    -- The conversation of the run that called this subagent, or ''.
    parent_id   TEXT NOT NULL DEFAULT '',
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    compaction  TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX conversations_by_parent ON conversations (parent_id) WHERE parent_id <> '';
CREATE INDEX conversations_by_time ON conversations (updated_at, id);
CREATE INDEX conversations_by_owner ON conversations (owner, updated_at, id);
CREATE INDEX conversations_by_agent ON conversations (agent, updated_at, id);
CREATE INDEX conversations_by_instance ON conversations (instance_id, updated_at, id);

CREATE TABLE runs (
    number          INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL UNIQUE,
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    instance_id     TEXT NOT NULL,
    agent           TEXT NOT NULL,
    owner           TEXT NOT NULL,
    status          TEXT NOT NULL,
    one_shot        INTEGER NOT NULL,
    steered_from    TEXT NOT NULL,
    -- Orders a conversation's queue. A steered run takes the place of the one that it stops.
    place           INTEGER NOT NULL,
    parent_id       TEXT NOT NULL,
    root_id         TEXT NOT NULL,
    epoch           INTEGER NOT NULL DEFAULT 0,
    lease_until     INTEGER NOT NULL DEFAULT 0,
    stop            INTEGER NOT NULL DEFAULT 0,
    checkpoint      TEXT NOT NULL DEFAULT '{}',
    created_at      INTEGER NOT NULL,
    started_at      INTEGER NOT NULL DEFAULT 0,
    finished_at     INTEGER NOT NULL DEFAULT 0,
    idempotency_key TEXT NOT NULL,
    digest          TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_conversation ON runs (conversation_id, finished_at, number);
CREATE INDEX runs_by_root ON runs (root_id);
CREATE INDEX runs_by_parent ON runs (parent_id, number);
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_owner ON runs (owner, number);
CREATE INDEX runs_by_instance ON runs (instance_id, number);
CREATE INDEX runs_by_agent ON runs (agent, number);
CREATE UNIQUE INDEX runs_by_key ON runs (owner, idempotency_key) WHERE idempotency_key <> '';

-- The large columns of a run, apart from the row that every commit rewrites.
CREATE TABLE run_texts (
    run_id           TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    context          TEXT NOT NULL,
    instance_context TEXT NOT NULL,
    error            TEXT NOT NULL DEFAULT '',
    output           TEXT NOT NULL DEFAULT '',
    message          TEXT NOT NULL,
    assembly         TEXT NOT NULL DEFAULT 'null',
    setup            TEXT NOT NULL
) STRICT;

CREATE TABLE messages (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    position        INTEGER NOT NULL,
    run_id          TEXT NOT NULL,
    created_at      INTEGER NOT NULL,
    body            TEXT NOT NULL,
    PRIMARY KEY (conversation_id, position)
) STRICT;

-- Calls whose outcome is unknown, so that a repeat needs approval.
CREATE TABLE doubts (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    digest          TEXT NOT NULL,
    PRIMARY KEY (conversation_id, digest)
) STRICT;

CREATE TABLE events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL,
    run_id   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    time     INTEGER NOT NULL,
    type     TEXT NOT NULL,
    category TEXT NOT NULL,
    -- 1 for what a subscriber caused, which no subscriber is given.
    aside    INTEGER NOT NULL,
    data     TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_run ON events (run_id, sequence);
-- What the lenses read, however much a run has streamed and logged.
CREATE INDEX milestones_by_run ON events (run_id, sequence)
    WHERE category IN ('run', 'model', 'tool', 'approval', 'grant', 'output') AND type <> 'model.delta' AND aside = 0;

CREATE TABLE records (
    hash TEXT PRIMARY KEY,
    body BLOB NOT NULL
) STRICT;

CREATE TABLE run_records (
    number INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    kind   TEXT NOT NULL,
    hash   TEXT NOT NULL,
    -- NULL for one that runs share, whose body is in records.
    body   BLOB
) STRICT;
CREATE INDEX run_records_by_run ON run_records (run_id, number);
CREATE INDEX run_records_by_hash ON run_records (hash) WHERE body IS NULL;

CREATE TABLE approvals (
    number          INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL UNIQUE,
    run_id          TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    -- The run that waits: run_id, or one of its subagents.
    asker_id        TEXT NOT NULL,
    call_id         TEXT NOT NULL,
    kind            TEXT NOT NULL,
    tool            TEXT NOT NULL,
    plugin          TEXT NOT NULL,
    plugin_id       TEXT NOT NULL,
    build           TEXT NOT NULL,
    why             TEXT NOT NULL,
    can_always      INTEGER NOT NULL,
    status          TEXT NOT NULL,
    version         INTEGER NOT NULL,
    decision        TEXT NOT NULL DEFAULT '',
    -- 1 while an allow_always is in force.
    standing        INTEGER NOT NULL DEFAULT 0,
    reason          TEXT NOT NULL DEFAULT '',
    decided_by      TEXT NOT NULL DEFAULT '',
    created_at      INTEGER NOT NULL,
    expires_at      INTEGER NOT NULL,
    decided_at      INTEGER NOT NULL DEFAULT 0,
    input           TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_call ON approvals (run_id, call_id);
CREATE INDEX approvals_by_conversation ON approvals (conversation_id, number);
-- Without its second column SQLite would prefer approvals_by_status, and read all that are pending.
CREATE INDEX approvals_by_asker ON approvals (asker_id, status) WHERE status = 'pending';
CREATE INDEX approvals_by_status ON approvals (status, number);
CREATE INDEX approvals_expiring ON approvals (expires_at) WHERE status = 'pending' AND expires_at > 0;
CREATE INDEX approvals_standing ON approvals (conversation_id, tool) WHERE standing = 1;

-- A space is one plugin's keys in one scope. Its version only grows, so a key
-- that is deleted and set again cannot pass for its former self.
CREATE TABLE spaces (
    number   INTEGER PRIMARY KEY,
    scope    TEXT NOT NULL,
    scope_id TEXT NOT NULL,
    plugin   TEXT NOT NULL,
    version  INTEGER NOT NULL DEFAULT 0,
    keys     INTEGER NOT NULL DEFAULT 0,
    bytes    INTEGER NOT NULL DEFAULT 0,
    UNIQUE (scope, scope_id, plugin)
) STRICT;

CREATE TABLE state (
    space   INTEGER NOT NULL REFERENCES spaces (number) ON DELETE CASCADE,
    key     TEXT NOT NULL,
    version INTEGER NOT NULL,
    bytes   INTEGER NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (space, key)
) STRICT;

CREATE TABLE cursors (
    subscriber  TEXT PRIMARY KEY,
    sequence    INTEGER NOT NULL,
    holder      TEXT NOT NULL DEFAULT '',
    lease_until INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE subscriptions (
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    subscriber TEXT NOT NULL,
    view       TEXT NOT NULL,
    PRIMARY KEY (run_id, subscriber)
) STRICT;

-- An agent's default instance has a row only once it has been changed.
CREATE TABLE instances (
    id         TEXT PRIMARY KEY,
    agent      TEXT NOT NULL,
    name       TEXT NOT NULL,
    owner      TEXT NOT NULL,
    plugins    TEXT NOT NULL,
    context    TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    -- The token that minted this one, and takes it along when it is revoked.
    parent     TEXT REFERENCES tokens (id) ON DELETE CASCADE,
    caller     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX tokens_by_name ON tokens (name) WHERE kind = 'named';
CREATE INDEX tokens_by_parent ON tokens (parent);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

-- The history of a plugin's goals, facts and forms in one conversation or instance.
-- Its key is also its lock: of two writers who have read up to one position, one loses.
CREATE TABLE guidance (
    scope           TEXT NOT NULL,
    scope_id        TEXT NOT NULL,
    plugin          TEXT NOT NULL,
    position        INTEGER NOT NULL,
    -- NULL for the scope of an instance.
    conversation_id TEXT REFERENCES conversations (id) ON DELETE CASCADE,
    entry           TEXT NOT NULL,
    PRIMARY KEY (scope, scope_id, plugin, position)
) STRICT;
CREATE INDEX guidance_by_conversation ON guidance (conversation_id);

-- The conversations that have hooks to call.
CREATE TABLE guidance_owed (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    plugin          TEXT NOT NULL,
    -- How many runs have been made for them in vain, and when the next may be.
    wakes           INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    PRIMARY KEY (conversation_id, plugin)
) STRICT;

CREATE TABLE schedules (
    id              TEXT PRIMARY KEY,
    source          TEXT NOT NULL,
    instance_id     TEXT NOT NULL,
    owner           TEXT NOT NULL,
    -- The conversation that it goes with. NULL for one of the config, which outlives any.
    conversation_id TEXT REFERENCES conversations (id) ON DELETE CASCADE,
    overlap         TEXT NOT NULL,
    paused          INTEGER NOT NULL DEFAULT 0,
    next_at         INTEGER NOT NULL,
    -- When to try again, after a run could not be started.
    retry_at        INTEGER NOT NULL DEFAULT 0,
    error           TEXT NOT NULL DEFAULT '',
    last_at         INTEGER NOT NULL DEFAULT 0,
    last_run_id     TEXT NOT NULL DEFAULT '',
    fired           INTEGER NOT NULL DEFAULT 0,
    skipped         INTEGER NOT NULL DEFAULT 0,
    -- Of two processes that have read one version, one takes the step.
    version         INTEGER NOT NULL DEFAULT 0,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL,
    spec            TEXT NOT NULL
) STRICT;
CREATE INDEX schedules_by_time ON schedules (next_at);
CREATE INDEX schedules_by_conversation ON schedules (conversation_id);
CREATE INDEX schedules_by_owner ON schedules (owner, id);

-- The events that webhooks have started runs for.
CREATE TABLE receipts (
    webhook    TEXT NOT NULL,
    event_id   TEXT NOT NULL,
    -- The body's hash, where that too marks a repeat.
    digest     TEXT,
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (webhook, event_id)
) STRICT;
CREATE UNIQUE INDEX receipts_by_digest ON receipts (webhook, digest);
CREATE INDEX receipts_by_run ON receipts (run_id);
CREATE INDEX receipts_by_time ON receipts (webhook, created_at);

-- Which of a run's events go where. It is settled when the run is submitted, so that
-- whichever process commits such an event also commits its delivery.
CREATE TABLE recipients (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    type   TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (run_id, type, target)
) STRICT;

-- The outbox.
CREATE TABLE deliveries (
    id         TEXT PRIMARY KEY,
    target     TEXT NOT NULL,
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    event_id   TEXT NOT NULL,
    type       TEXT NOT NULL,
    status     TEXT NOT NULL,
    -- When the next attempt is, or while one is under way, when its lease lapses.
    due_at     INTEGER NOT NULL,
    epoch      INTEGER NOT NULL DEFAULT 0,
    -- The attempts since it was made, or retried by hand.
    tries      INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    attempts   TEXT NOT NULL DEFAULT '[]',
    -- What a plugin made of the event. Each attempt sends the same.
    projection TEXT NOT NULL DEFAULT '',
    body       TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX deliveries_due ON deliveries (target, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_by_run ON deliveries (run_id);
CREATE INDEX deliveries_by_time ON deliveries (created_at, id);
