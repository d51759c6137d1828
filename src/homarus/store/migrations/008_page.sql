-- A conversation's title, by its owner or by the model that read it.
CREATE TABLE titles (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    title TEXT NOT NULL,
    by_owner INTEGER NOT NULL,
    PRIMARY KEY (agent, session)
);

-- What the web page showed beside a turn, and no transcript holds. A slash command's rows follow
-- the turn before it. `exchange` is the turn or the command that gave the row.
CREATE TABLE remarks (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    exchange VARCHAR NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    change VARCHAR NOT NULL,
    id TEXT NOT NULL,
    is_undo INTEGER NOT NULL
);
CREATE INDEX remarks_by_session ON remarks (agent, session);

-- The latest slips that a check caught. `status` is empty until `mended` says what followed.
CREATE TABLE catches (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    time TEXT NOT NULL,
    kind TEXT NOT NULL,
    slip TEXT NOT NULL,
    mended TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT ''
);
CREATE INDEX catches_by_turn ON catches (agent, session, turn);

-- The job whose failure a letter reports, so that its recovery can take the letter back.
ALTER TABLE outbox ADD COLUMN failing_job VARCHAR NOT NULL DEFAULT '';
