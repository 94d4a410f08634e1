-- +goose Up
CREATE TABLE nodes (
    id          TEXT COLLATE "C" PRIMARY KEY,
    address     TEXT COLLATE "C" NOT NULL,
    works       BIGINT NOT NULL,
    offers      TEXT COLLATE "C" NOT NULL,
    alive_until BIGINT NOT NULL
);

CREATE TABLE builds (
    plugin TEXT COLLATE "C" PRIMARY KEY,
    hash   TEXT COLLATE "C" NOT NULL,
    body   BYTEA NOT NULL
);
