CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The files as last committed, so that finding hand edits reads only what changed.
CREATE TABLE stamps (path TEXT PRIMARY KEY, stamp TEXT NOT NULL);

CREATE TABLE queue (
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    time TEXT NOT NULL,
    text TEXT NOT NULL,
    origin TEXT NOT NULL,
    project TEXT NOT NULL,
    previous_turn TEXT NOT NULL,
    previous_reply TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    failures INTEGER NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (agent, id)
);
CREATE INDEX queue_by_status ON queue (agent, status);

-- Turns that taught a change which was undone, or that only echoed it.
CREATE TABLE hidden (
    turn TEXT NOT NULL,
    change TEXT NOT NULL,
    echo INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (turn, change)
);

CREATE TABLE forgotten (hash TEXT PRIMARY KEY);

CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    date TEXT NOT NULL,
    summary TEXT NOT NULL,
    diff TEXT NOT NULL,
    evidence TEXT NOT NULL,
    payload TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    UNIQUE (agent, kind, fingerprint)
);

CREATE TABLE usage (
    time TEXT NOT NULL,
    agent TEXT NOT NULL,
    purpose TEXT NOT NULL,
    background INTEGER NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    ok INTEGER NOT NULL
);
CREATE INDEX usage_by_time ON usage (time);

CREATE TABLE outcomes (
    agent TEXT NOT NULL,
    step TEXT NOT NULL,
    time TEXT NOT NULL,
    inputs INTEGER NOT NULL,
    outputs INTEGER NOT NULL,
    error TEXT NOT NULL
);
CREATE INDEX outcomes_by_step ON outcomes (agent, step);

CREATE TABLE counters (
    agent TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    day TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (agent, kind, subject, day)
);

CREATE TABLE approvals (
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (agent, tool, subject)
)
