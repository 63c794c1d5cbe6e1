-- Numbers that are never given twice: of changes, of schema ids, and of each history's versions.
CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO counters VALUES ('change', 0);

-- A history is the versions of one kind and name. Times are milliseconds since 1970.
CREATE TABLE versions (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    format TEXT NOT NULL,
    label TEXT NOT NULL,
    digest TEXT NOT NULL,
    schema_id BIGINT NOT NULL,
    created BIGINT NOT NULL,
    deleted BIGINT NOT NULL,
    details TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (kind, name, version)
);
CREATE INDEX versions_by_format ON versions (kind, format, deleted, name);
CREATE INDEX versions_by_digest ON versions (digest, kind);
CREATE INDEX versions_by_schema_id ON versions (schema_id, kind);

CREATE TABLE entries (
    context TEXT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    format TEXT NOT NULL,
    message TEXT NOT NULL,
    created BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    PRIMARY KEY (context, id)
);

CREATE TABLE subject_references (
    subject TEXT NOT NULL,
    version BIGINT NOT NULL,
    used_subject TEXT NOT NULL,
    used_version BIGINT NOT NULL,
    PRIMARY KEY (subject, version, used_subject, used_version)
);
CREATE INDEX subject_references_by_use ON subject_references (used_subject, used_version);

CREATE TABLE strategies (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    strategy TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE changes (
    cursor BIGINT PRIMARY KEY,
    made BIGINT NOT NULL,
    caller TEXT NOT NULL,
    action TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT
);
