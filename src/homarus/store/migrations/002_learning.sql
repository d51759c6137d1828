-- What the tools did in the exchange that a turn may be correcting.
ALTER TABLE queue ADD COLUMN previous_steps TEXT NOT NULL DEFAULT '';
ALTER TABLE coding_sessions ADD COLUMN steps TEXT NOT NULL DEFAULT '';

ALTER TABLE coding_sessions ADD COLUMN ended INTEGER NOT NULL DEFAULT 0;

-- The IDs of what was stored from a turn word for word, before a capable model had read it.
ALTER TABLE queue ADD COLUMN stored VARCHAR NOT NULL DEFAULT '';
CREATE INDEX queue_by_session ON queue (agent, session);

-- What was learned while nobody was watching, until the owner has been told.
CREATE TABLE receipts (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    text TEXT NOT NULL,
    change VARCHAR NOT NULL,
    id TEXT NOT NULL
);
