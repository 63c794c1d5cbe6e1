-- A dump of a store in the first format, which every release must open. Never change it.
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'schemagate','2027-01-04 11:45:06',1,X'1E54A9EE06840517F6B6A8BACC5C6390D2E455985012686DFF568B4AD5D41927057A4725E9D26082B636A3A2031786D7',6457366);
CREATE TABLE changes (
    cursor BIGINT PRIMARY KEY,
    made BIGINT NOT NULL,
    caller TEXT NOT NULL,
    action TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT
);
INSERT INTO "changes" VALUES(1,1799063106292,'anonymous@127.0.0.1','strategy','named','book',NULL);
INSERT INTO "changes" VALUES(2,1799063106301,'anonymous@127.0.0.1','upload','named','book',1);
INSERT INTO "changes" VALUES(3,1799063106322,'anonymous@127.0.0.1','describe','entry','shop/book',NULL);
INSERT INTO "changes" VALUES(4,1799063106346,'anonymous@127.0.0.1','upload','entry','shop/book',1);
INSERT INTO "changes" VALUES(5,1799063106371,'anonymous@127.0.0.1','upload','subject','orders-value',1);
CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO "counters" VALUES('change',5);
INSERT INTO "counters" VALUES('named:book',1);
INSERT INTO "counters" VALUES('entry:shop/book',1);
INSERT INTO "counters" VALUES('schema_id',1);
INSERT INTO "counters" VALUES('subject:orders-value',1);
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
INSERT INTO "entries" VALUES('shop','book','Book','','protobuf','',1799063106321,1799063106346);
CREATE TABLE strategies (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    strategy TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);
INSERT INTO "strategies" VALUES('named','book','BACKWARD');
CREATE TABLE subject_references (
    subject TEXT NOT NULL,
    version BIGINT NOT NULL,
    used_subject TEXT NOT NULL,
    used_version BIGINT NOT NULL,
    PRIMARY KEY (subject, version, used_subject, used_version)
);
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
    content BLOB NOT NULL,
    PRIMARY KEY (kind, name, version)
);
INSERT INTO "versions" VALUES('named','book',1,'protobuf','v1','648507d06b9968031b3e4b97893fc632',0,1799063106300,0,'{"file":"book.proto","imports":{},"message":null}',X'6D65737361676520426F6F6B207B726571756972656420737472696E67207469746C65203D20313B20726571756972656420696E743332207072696365203D20323B7D');
INSERT INTO "versions" VALUES('entry','shop/book',1,'protobuf','','4c9d34f85e2b89c1d33454c488432f84',0,1799063106345,0,'{"file":"book","imports":{},"message":""}',X'6D65737361676520426F6F6B207B726571756972656420737472696E67207469746C65203D20313B206F7074696F6E616C20696E743332207072696365203D20323B7D');
INSERT INTO "versions" VALUES('subject','orders-value',1,'AVRO','','b2819ffa67704303f4fdf8650fc66181',1,1799063106370,0,'{"schema":"","schemaType":"AVRO"}',X'226C6F6E6722');
CREATE INDEX versions_by_format ON versions (kind, format, deleted, name);
CREATE INDEX versions_by_digest ON versions (digest, kind);
CREATE INDEX versions_by_schema_id ON versions (schema_id, kind);
CREATE INDEX subject_references_by_use ON subject_references (used_subject, used_version);
COMMIT;
