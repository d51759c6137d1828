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
