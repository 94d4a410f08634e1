-- +goose Up

CREATE TABLE holdings (
    conversation_id TEXT COLLATE "C" PRIMARY KEY REFERENCES conversations (id) ON DELETE CASCADE,
    root_id         TEXT COLLATE "C" NOT NULL,
    node            TEXT COLLATE "C" NOT NULL,
    process         TEXT COLLATE "C" NOT NULL,
    folder          TEXT COLLATE "C" NOT NULL,
    has             BIGINT NOT NULL,
    lost            BIGINT NOT NULL
);
CREATE INDEX holdings_by_root ON holdings (root_id);
CREATE INDEX holdings_by_folder ON holdings (folder);

CREATE TABLE folders (
    id   TEXT COLLATE "C" PRIMARY KEY,
    node TEXT COLLATE "C" NOT NULL
);
