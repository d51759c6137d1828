-- Files that an agent wrote, as it left them, so that the owner's changes can be seen.
CREATE TABLE drafts (
    path VARCHAR PRIMARY KEY,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    time TEXT NOT NULL,
    stamp VARCHAR NOT NULL,
    text TEXT NOT NULL,
    edited INTEGER NOT NULL
);

-- Replies that the owner turned down or rewrote, and the turn in which they did.
CREATE TABLE rejected (
    agent TEXT NOT NULL,
    previous_turn TEXT NOT NULL,
    turn TEXT NOT NULL,
    PRIMARY KEY (agent, previous_turn, turn)
);
