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
)
