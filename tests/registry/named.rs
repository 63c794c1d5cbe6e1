//! Named schemas at `/schemas/{type}`.

use axum::response::Redirect;
use axum::routing::get;
use reqwest::multipart::{Form, Part};
use schemagate::schema::{MAX_SCHEMA_BYTES, MAX_SCHEMA_FILES};
use serde_json::json;

use crate::support::{Api, BOOK, LOOSE_BOOK, Reply, Site, TITLE_ONLY, binding, record_of, send, zip};

async fn upload(
    api: &Api,
    path: &str,
    file: impl Into<Vec<u8>>,
    fields: &[(&'static str, &'static str)],
) -> Reply {
    let form = fields.iter().fold(Form::new(), |form, &(name, value)| form.text(name, value));
    let form = form.part("file", Part::bytes(file.into()).file_name("anything"));
    send(api.request("PUT", &format!("{path}/upload")).multipart(form)).await
}

#[tokio::test]
async fn create_list_describe_update_and_delete() {
    let site = Site::new();
    let proxy = site.start("").await;
    let (all, one) = ("/schemas/protobuf", "/schemas/protobuf/book");
    assert_eq!(proxy.get(all).await.is(200), json!([]));
    proxy.post(all, json!({ "name": "book", "content": BOOK })).await.is(201);
    proxy.post(all, json!({ "name": "book", "content": BOOK })).await.says(400, "already exists");
    proxy
        .put("/schemas/avro/book", json!({ "content": record_of("int") }))
        .await
        .says(400, "protobuf schema");
    proxy.put("/schemas/protobuf/Atlas", json!({ "content": BOOK })).await.is(200);
    proxy.put("/schemas/json-schema/inline", json!({ "content": { "type": "object" } })).await.is(200);
    assert_eq!(proxy.get(all).await.is(200), json!(["Atlas", "book"]));

    for _ in 0..2 {
        proxy.put(one, json!({ "name": "book", "content": LOOSE_BOOK })).await.is(200);
    }
    let described = proxy.get(one).await.is(200);
    assert_eq!((&described["content"], &described["revision"]), (&json!(LOOSE_BOOK), &json!(2)));
    assert_eq!(proxy.get(&format!("{one}/versions/1")).await.is(200)["content"], BOOK);
    assert_eq!(proxy.get(&format!("{one}/versions")).await.is(200).as_array().unwrap().len(), 2);

    proxy.delete("/schemas/avro/book").await.is(404);
    proxy.delete(one).await.is(200);
    proxy.get(one).await.is(404);
    proxy.delete(one).await.is(404);
}

#[tokio::test]
async fn an_update_needs_a_lexically_greater_version() {
    let site = Site::new();
    let proxy = site.start("").await;
    for (version, status) in
        [("", 200), ("", 200), ("9", 200), ("10", 400), ("9", 400), ("", 400), ("9.1", 200)]
    {
        proxy.put("/schemas/protobuf/book", json!({ "content": BOOK, "version": version })).await.is(status);
    }
    assert_eq!(proxy.get("/schemas/protobuf/book").await.is(200)["version"], "9.1");
}

#[tokio::test]
async fn bad_requests_name_their_cause_and_store_nothing() {
    let site = Site::new();
    let proxy = site.start("").await;
    for (body, status, words) in [
        (json!({ "name": "a", "content": "message A {\n int32 }" }), 422, "a.proto:2"),
        (json!({ "name": "a", "content": BOOK, "message": "Map" }), 422, "no message `Map`"),
        (json!({ "name": "a", "content": BOOK, "soFile": "file:///a.so" }), 400, "native code"),
        (json!({ "name": "a", "content": BOOK, "file": "file:///a" }), 400, "either"),
        (json!({ "name": "a", "content": BOOK, "version": "\0" }), 400, "control"),
        (json!({ "name": "a" }), 400, "either"),
        (json!({ "name": "a/b", "content": BOOK }), 400, "letters"),
        (json!({ "content": BOOK }), 400, "letters"),
        (json!({ "name": 1 }), 400, "cannot read"),
    ] {
        proxy.post("/schemas/protobuf", body).await.says(status, words);
    }
    proxy.get("/schemas/thrift").await.says(400, "json-schema");
    proxy.put("/schemas/protobuf/a", json!({ "name": "b", "content": BOOK })).await.says(400, "differs");
    assert_eq!(proxy.get("/changes").await.is(200)["changes"], json!([]));
}

#[tokio::test]
async fn a_strategy_once_set_holds_for_later_updates() {
    let site = Site::new();
    let (proxy, path) = (site.start("").await, "/schemas/avro/order");
    proxy.put(path, json!({ "content": record_of("int"), "compatibility": "BACKWARD" })).await.is(200);
    proxy.put(path, json!({ "content": record_of("long") })).await.is(200);
    proxy.put(path, json!({ "content": record_of("int") })).await.says(409, "amount");
    proxy.put(path, json!({ "content": record_of("int"), "compatibility": "FULL" })).await.is(409);
    assert_eq!(proxy.get(path).await.is(200)["compatibility"], "BACKWARD");
}

#[tokio::test]
async fn a_multipart_upload_creates_then_updates_and_keeps_its_message() {
    let site = Site::new();
    let (proxy, path) = (site.start(&binding("book")).await, "/schemas/protobuf/book");
    let second = |book| format!("\u{feff}message First {{}}\r\n{book}\r\n");
    let created = upload(&proxy, path, second(LOOSE_BOOK), &[("version", "1"), ("message", "Book")]).await;
    assert_eq!(created.is(201), json!({ "type": "protobuf", "name": "book" }));
    assert!(proxy.passes("book", TITLE_ONLY));
    upload(&proxy, path, second(BOOK), &[("version", "2")]).await.is(200);
    assert!(!proxy.passes("book", TITLE_ONLY));
    upload(&proxy, path, BOOK, &[("version", "1")]).await.is(400);
    proxy.put(&format!("{path}/upload"), json!({})).await.is(415);
    let no_file = proxy.request("PUT", &format!("{path}/upload")).multipart(Form::new().text("version", "3"));
    send(no_file).await.says(400, "no `file`");
}

#[tokio::test]
async fn a_zip_brings_imports_within_limits() {
    let site = Site::new();
    let (proxy, path) = (site.start(&binding("shelf")).await, "/schemas/protobuf/shelf");
    for (import, stored_as) in [("shelf/book.proto", "shelf/book.proto"), ("book.proto", "shelf\\book.proto")]
    {
        let root = format!("import \"{import}\"; message Shelf {{ optional Book book = 1; }}");
        let files = [
            ("shelf.proto", root.as_bytes()),
            (stored_as, BOOK.as_bytes()),
            ("__MACOSX/._shelf.proto", b"\0"),
        ];
        assert!(upload(&proxy, path, zip(&files), &[]).await.status < 300);
        assert!(
            proxy.passes("shelf", b"\x0a\x05\x0a\x01x\x10\x01")
                && !proxy.passes("shelf", b"\x0a\x03\x0a\x01x")
        );
    }
    upload(&proxy, path, zip(&[("deep/shelf.proto", b"")]), &[]).await.says(422, "no shelf.proto at its top");
    upload(&proxy, path, zip(&[("shelf.proto", b"import \"gone.proto\";")]), &[])
        .await
        .says(422, "gone.proto");
    upload(&proxy, path, &b"PK\x03\x04 cut short"[..], &[]).await.says(422, "cannot read the zip");
    upload(&proxy, path, zip(&[("shelf.proto", &vec![b' '; MAX_SCHEMA_BYTES + 1])]), &[])
        .await
        .says(422, "limit");
    let names: Vec<_> = (0..=MAX_SCHEMA_FILES).map(|number| format!("{number}.proto")).collect();
    let many: Vec<_> = names.iter().map(|name| (name.as_str(), &b""[..])).collect();
    upload(&proxy, path, zip(&many), &[]).await.says(422, "limit");
}

#[tokio::test]
async fn a_file_uri_is_read_only_under_listed_folders() {
    let site = Site::new();
    site.file("allowed/book.proto", BOOK);
    let outside = site.file("allowed-not/book.proto", BOOK);
    std::os::unix::fs::symlink(outside, site.path().join("allowed/link.proto")).unwrap();
    let from = |name| json!({ "file": format!("file://{}/{name}", site.path().display()) });

    site.start("")
        .await
        .put("/schemas/protobuf/book", from("allowed/book.proto"))
        .await
        .says(403, "import_folders");
    let proxy = site.start("import_folders = ['allowed']").await;
    for name in
        ["allowed-not/book.proto", "allowed/../allowed-not/book.proto", "allowed/link.proto", "allowed"]
    {
        proxy.put("/schemas/protobuf/book", from(name)).await.is(403);
    }
    proxy.put("/schemas/protobuf/book", from("allowed/book.proto")).await.is(200);
    assert_eq!(proxy.get("/schemas/protobuf/book").await.is(200)["content"], BOOK);
}

#[tokio::test]
async fn an_http_uri_is_read_only_from_listed_hosts() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap();
    let files = axum::Router::new()
        .route("/book.zip", get(zip(&[("book.proto", BOOK.as_bytes())])))
        .route("/moved", get(Redirect::temporary("/book.zip")));
    tokio::spawn(axum::serve(listener, files).into_future());
    let (site, from) = (Site::new(), |name| json!({ "file": format!("http://{host}/{name}") }));

    for listed in ["", "import_hosts = ['127.0.0.1']"] {
        site.start(listed)
            .await
            .put("/schemas/protobuf/book", from("book.zip"))
            .await
            .says(403, "import_hosts");
    }
    let proxy = site.start(&format!("import_hosts = ['{host}']")).await;
    proxy.put("/schemas/protobuf/book", from("moved")).await.says(400, "307");
    proxy.put("/schemas/protobuf/book", from("book.zip")).await.is(200);
    assert_eq!(proxy.get("/schemas/protobuf/book").await.is(200)["content"], BOOK);
}

#[tokio::test]
async fn a_misspelt_or_misplaced_compatibility_is_refused_and_other_fields_are_ignored() {
    let site = Site::new();
    let (proxy, path) = (site.start("").await, "/schemas/protobuf/book");
    upload(&proxy, path, BOOK, &[("compatability", "FULL")]).await.says(400, "compatability");
    proxy.put(path, json!({ "content": BOOK, "Compatibility": "FULL" })).await.says(400, "Compatibility");
    proxy.put(&format!("{path}?compatibility=FULL"), json!({ "content": BOOK })).await.says(400, "body");
    proxy.get(path).await.is(404);
    proxy.put(&format!("{path}?compact=1"), json!({ "content": BOOK, "type": "protobuf" })).await.is(200);
}
