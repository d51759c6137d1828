-- Instants are seconds since 1970, so that they compare across zones.
CREATE TABLE jobs (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    text TEXT NOT NULL,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    zone TEXT NOT NULL,
    deliver TEXT NOT NULL,
    created REAL NOT NULL,
    due REAL,
    paused INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    PRIMARY KEY (agent, id)
);

CREATE TABLE job_runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    job TEXT NOT NULL,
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
    address TEXT NOT NULL,
    text TEXT NOT NULL,
    private INTEGER NOT NULL,
    file_name TEXT NOT NULL,
    file BLOB NOT NULL,
    due REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0
);

-- A chat without a role has asked to be paired.
CREATE TABLE chats (
    address TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    sender TEXT NOT NULL,
    code TEXT NOT NULL,
    asked REAL NOT NULL,
    role TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL DEFAULT '',
    session TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL DEFAULT ''
);

-- Channel messages and API requests that were handled, by digest.
CREATE TABLE seen (hash TEXT PRIMARY KEY, time REAL NOT NULL);

-- The conversation that an API client's history belongs to, and how much of it is not stored.
CREATE TABLE threads (
    agent TEXT NOT NULL,
    hash TEXT NOT NULL,
    session TEXT NOT NULL,
    unstored INTEGER NOT NULL,
    time REAL NOT NULL
);
CREATE INDEX threads_by_hash ON threads (hash)
