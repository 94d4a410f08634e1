-- +goose Up

CREATE TABLE schedules (
    id              TEXT PRIMARY KEY,
    source          TEXT NOT NULL,
    instance_id     TEXT NOT NULL,
    owner           TEXT NOT NULL,
    -- The conversation that it goes with. NULL for one of the config, which outlives any.
    conversation_id TEXT REFERENCES conversations (id) ON DELETE CASCADE,
    overlap         TEXT NOT NULL,
    paused          BIGINT NOT NULL DEFAULT 0,
    next_at         BIGINT NOT NULL,
    -- When to try again, after a run could not be started.
    retry_at        BIGINT NOT NULL DEFAULT 0,
    error           TEXT NOT NULL DEFAULT '',
    last_at         BIGINT NOT NULL DEFAULT 0,
    last_run_id     TEXT NOT NULL DEFAULT '',
    fired           BIGINT NOT NULL DEFAULT 0,
    skipped         BIGINT NOT NULL DEFAULT 0,
    -- Of two processes that have read one version, one takes the step.
    version         BIGINT NOT NULL DEFAULT 0,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    spec            TEXT NOT NULL
);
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
    created_at BIGINT NOT NULL,
    PRIMARY KEY (webhook, event_id)
);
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
);

-- The outbox.
CREATE TABLE deliveries (
    id         TEXT PRIMARY KEY,
    target     TEXT NOT NULL,
    run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    event_id   TEXT NOT NULL,
    type       TEXT NOT NULL,
    status     TEXT NOT NULL,
    -- When the next attempt is, or while one is under way, when its lease lapses.
    due_at     BIGINT NOT NULL,
    epoch      BIGINT NOT NULL DEFAULT 0,
    -- The attempts since it was made, or retried by hand.
    tries      BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    attempts   TEXT NOT NULL DEFAULT '[]',
    -- What a plugin made of the event. Each attempt sends the same.
    projection TEXT NOT NULL DEFAULT '',
    body       TEXT NOT NULL DEFAULT ''
);
CREATE INDEX deliveries_due ON deliveries (target, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_by_run ON deliveries (run_id);
CREATE INDEX deliveries_by_time ON deliveries (created_at, id);
