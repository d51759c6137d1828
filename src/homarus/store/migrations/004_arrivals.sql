-- Messages that the gateway has accepted and not yet answered. `message` is a transcript's record.
CREATE TABLE arrivals (
    turn TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    address VARCHAR NOT NULL,
    private INTEGER NOT NULL,
    message TEXT NOT NULL
);

-- The project of each working folder that has been seen. `repository` is its remote or, with none,
-- where its git data is; `known_commit` tells it again after either has changed.
CREATE TABLE checkouts (
    folder VARCHAR NOT NULL,
    repository VARCHAR NOT NULL,
    known_commit VARCHAR NOT NULL,
    stamp VARCHAR NOT NULL,
    project VARCHAR NOT NULL,
    PRIMARY KEY (folder, repository)
);
