-- `identity` is new with each build, so that a process can tell that what it holds is stale.
CREATE TABLE state (identity TEXT, embedder TEXT, embedded INTEGER, added INTEGER, removed INTEGER);
INSERT INTO state VALUES (hex(randomblob(8)), '', 0, 0, 0);

-- A file that only grows has been read up to `offset`; `seam` is a hash of the bytes before that.
CREATE TABLE files (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL UNIQUE,
    stamp TEXT NOT NULL DEFAULT '',
    offset INTEGER NOT NULL DEFAULT 0,
    seam INTEGER NOT NULL DEFAULT 0,
    count INTEGER NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT ''
);

-- `n` is the file's number followed by the place in the file: neighbours differ by one.
-- `embedded` counts up as vectors arrive, so that a process loads only the new ones.
CREATE TABLE documents (
    n INTEGER PRIMARY KEY,
    embedded INTEGER, key INTEGER, fingerprint INTEGER, size INTEGER, traits INTEGER, terms TEXT,
    id TEXT, kind TEXT, text TEXT, source TEXT, date TEXT, speaker TEXT, turns TEXT,
    heading TEXT, expires TEXT, inferred INTEGER, records TEXT
);
CREATE INDEX by_arrival ON documents (embedded, kind = 'fact', date);
CREATE INDEX by_speaker ON documents (speaker);
CREATE INDEX facts_by_id ON documents (id) WHERE kind = 'fact';
CREATE INDEX facts_by_record ON documents (records) WHERE kind = 'fact';
CREATE INDEX facts_by_key ON documents (key) WHERE kind = 'fact';
CREATE INDEX facts_by_turn ON documents (turns) WHERE kind = 'fact';

CREATE VIRTUAL TABLE keywords USING fts5 (
    terms, content = documents, content_rowid = n, tokenize = "ascii tokenchars '_+#'"
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (keywords, row);

-- By a hash of the text.
CREATE TABLE vectors (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);
-- A vector for each word of the text, at one bit a dimension. Read only for candidates.
CREATE TABLE words (key INTEGER PRIMARY KEY, signs BLOB NOT NULL);

CREATE TABLE claims (file INTEGER, page TEXT, title TEXT, fact TEXT, text TEXT);
CREATE INDEX claims_by_fact ON claims (fact);
CREATE INDEX claims_by_file ON claims (file);
