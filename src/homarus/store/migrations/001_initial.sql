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
);

-- Commands that worked since each failure in a conversation: its fix, if it then works too.
CREATE TABLE failures (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    entry TEXT NOT NULL,
    steps TEXT NOT NULL,
    PRIMARY KEY (agent, session, entry)
);

CREATE TABLE skill_uses (
    agent TEXT NOT NULL,
    turn TEXT NOT NULL,
    skill TEXT NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (agent, turn, skill)
);

-- Each correction with the turn that it corrected, and the skill in use then, if any.
CREATE TABLE skill_corrections (
    agent TEXT NOT NULL,
    skill TEXT NOT NULL,
    corrected TEXT NOT NULL,
    turn TEXT NOT NULL,
    lesson TEXT NOT NULL,
    quote TEXT NOT NULL,
    date TEXT NOT NULL,
    source TEXT NOT NULL
);
CREATE INDEX skill_corrections_by_turn ON skill_corrections (agent, turn);

-- The transcripts as the workshop last read them.
CREATE TABLE skill_sessions (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (agent, session)
);

-- Requests for work. Those of one kind share a `task`; `weighed` ones hold nothing new.
CREATE TABLE skill_requests (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    time TEXT NOT NULL,
    request TEXT NOT NULL,
    corrections INTEGER NOT NULL,
    task TEXT NOT NULL DEFAULT '',
    weighed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent, session, turn)
);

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
CREATE INDEX threads_by_hash ON threads (hash);

-- What one hook process must know of the earlier ones in a coding client's conversation.
CREATE TABLE coding_sessions (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    time TEXT NOT NULL,
    turn TEXT NOT NULL DEFAULT '',
    prompt TEXT NOT NULL DEFAULT '',
    previous_turn TEXT NOT NULL DEFAULT '',
    previous_reply TEXT NOT NULL DEFAULT '',
    owed TEXT NOT NULL DEFAULT '',
    rules_sent TEXT NOT NULL DEFAULT '',
    sent_back INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent, session)
);

-- Digests of the prompts that were recorded, and of those that a model wrote for an agent.
CREATE TABLE coding_prompts (
    agent TEXT NOT NULL,
    digest TEXT NOT NULL,
    by_model INTEGER NOT NULL,
    PRIMARY KEY (agent, digest)
);

-- Queued prompts on their way to being learned: new, then cued, then tried. Uncued ones leave.
CREATE TABLE coding_turns (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'new',
    advice TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (agent, id)
)
