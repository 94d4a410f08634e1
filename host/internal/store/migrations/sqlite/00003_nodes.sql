-- +goose Up
-- These are filled only on PostgreSQL.

-- The servers on this database. An id is new at each start.
CREATE TABLE nodes (
    id          TEXT PRIMARY KEY,
    address     TEXT NOT NULL,
    -- 0 for one that takes no runs: it serves only the API, or is starting or draining.
    works       INTEGER NOT NULL,
    -- A JSON list of what its config and plugins have.
    offers      TEXT NOT NULL,
    alive_until INTEGER NOT NULL
) STRICT;

-- Each plugin's current module, for the workers that lack its source. A record would go with its last run.
CREATE TABLE builds (
    plugin TEXT PRIMARY KEY,
    hash   TEXT NOT NULL,
    body   BLOB NOT NULL
) STRICT;
