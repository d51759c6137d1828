-- Instants are seconds since 1970, so that they compare across zones. `forget` cuts words out of
-- TEXT columns, so those that code must still be able to read, such as a zone, are VARCHAR.
CREATE TABLE jobs (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    text TEXT NOT NULL,
    kind TEXT NOT NULL,
    value VARCHAR NOT NULL,
    zone VARCHAR NOT NULL,
    deliver VARCHAR NOT NULL,
    created REAL NOT NULL,
    due REAL,
    paused INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    PRIMARY KEY (agent, id)
);

CREATE TABLE job_runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    job VARCHAR NOT NULL,
    time TEXT NOT NULL,
    status TEXT NOT NULL,
    detail TEXT NOT NULL,
    session TEXT NOT NULL
);
CREATE INDEX job_runs_by_job ON job_runs (agent, job);

-- Messages on their way to a chat. Those with no address are the owner's inbox.
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    time TEXT NOT NULL,
    address VARCHAR NOT NULL,
    text TEXT NOT NULL,
    private INTEGER NOT NULL,
    file_name TEXT NOT NULL,
    file BLOB NOT NULL,
    due REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0
);

-- A chat without a role has asked to be paired.
CREATE TABLE chats (
    address VARCHAR PRIMARY KEY,
    name TEXT NOT NULL,
    sender VARCHAR NOT NULL,
    code VARCHAR NOT NULL,
    asked REAL NOT NULL,
    role VARCHAR NOT NULL DEFAULT '',
    agent TEXT NOT NULL DEFAULT '',
    session TEXT NOT NULL DEFAULT '',
    model VARCHAR NOT NULL DEFAULT ''
);

-- Channel messages and API requests that were handled, by digest.
CREATE TABLE seen (hash VARCHAR PRIMARY KEY, time REAL NOT NULL);

-- The conversation that an API client's history belongs to, and how much of it is not stored.
CREATE TABLE threads (
    agent TEXT NOT NULL,
    hash VARCHAR NOT NULL,
    session TEXT NOT NULL,
    unstored INTEGER NOT NULL,
    time REAL NOT NULL
);
CREATE INDEX threads_by_hash ON threads (hash)
