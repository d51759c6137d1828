-- Commands that worked since each failure in a conversation: its fix, if it then works too.
CREATE TABLE failures (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    entry TEXT NOT NULL,
    steps TEXT NOT NULL,
    PRIMARY KEY (agent, session, entry)
)
