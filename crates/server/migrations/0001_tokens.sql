-- Runs unchanged on SQLite and PostgreSQL.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    user_name TEXT NOT NULL,
    team TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
