-- Runs unchanged on SQLite and PostgreSQL. Times are seconds since 1970, and 0 is never.
ALTER TABLE tokens ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tokens ADD COLUMN revoked_at BIGINT NOT NULL DEFAULT 0;

-- `rules` and `limits` are the messages of accounts.proto, as JSON.
CREATE TABLE teams (
    name TEXT PRIMARY KEY,
    rules TEXT NOT NULL DEFAULT '{}',
    limits TEXT NOT NULL DEFAULT '{}'
);
INSERT INTO teams (name) SELECT DISTINCT team FROM tokens;

CREATE TABLE users (
    team TEXT NOT NULL,
    name TEXT NOT NULL,
    is_admin BIGINT NOT NULL DEFAULT 0,
    limits TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (team, name)
);
INSERT INTO users (team, name) SELECT DISTINCT team, user_name FROM tokens;

-- One row. It goes up with every change to the three tables above, and its lock orders writers.
CREATE TABLE revision (number BIGINT NOT NULL);
INSERT INTO revision (number) VALUES (1);

-- `month` is as in 202612. `requests` are those of `minute`, which counts from 1970.
CREATE TABLE usage (
    month BIGINT NOT NULL,
    team TEXT NOT NULL,
    user_name TEXT NOT NULL,
    model_calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    dollars DOUBLE PRECISION NOT NULL,
    minute BIGINT NOT NULL,
    requests BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (month, team, user_name)
);

-- Each replica's part of a deployment's limit.
CREATE TABLE shares (
    deployment TEXT NOT NULL,
    measure TEXT NOT NULL,
    replica TEXT NOT NULL,
    held BIGINT NOT NULL,
    used BIGINT NOT NULL,
    is_short BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (deployment, measure, replica)
);

CREATE TABLE audit (
    time_ms BIGINT NOT NULL,
    team TEXT NOT NULL,
    user_name TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (time_ms);
