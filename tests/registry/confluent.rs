//! The embedded Confluent API.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::{Api, Reply, Site, record, record_of};

async fn register(api: &Api, subject: &str, schema: Value) -> Reply {
    api.post(&format!("/confluent/subjects/{subject}/versions"), schema).await
}

fn avro(kind: &str) -> Value {
    json!({ "schema": record_of(kind) })
}

fn proto(text: &str, references: Value) -> Value {
    json!({ "schemaType": "PROTOBUF", "schema": format!("syntax = \"proto3\"; {text}"), "references": references })
}

#[track_caller]
fn code(reply: Reply) -> u64 {
    let code = reply.body["error_code"].as_u64().unwrap_or_else(|| panic!("{reply:?}"));
    assert!(code.to_string().starts_with(&reply.status.to_string()), "{reply:?}");
    code
}

#[tokio::test]
async fn a_schema_has_one_id_under_all_its_subjects() {
    let site = Site::new();
    let proxy = site.start("").await;
    let get = async |path: &str| proxy.get(&format!("/confluent/{path}")).await;
    assert_eq!(code(get("subjects/a/versions/latest").await), 40401);
    let first = register(&proxy, "a", avro("int")).await.is(200);
    assert_eq!((&first["id"], &first["version"]), (&json!(1), &json!(1)));
    let spaced =
        json!({ "schema": record_of("int").replace(',', ", "), "schemaType": "AVRO", "references": null });
    assert_eq!(register(&proxy, "a", spaced.clone()).await.is(200), first);
    assert_eq!(register(&proxy, "b%2Fc", spaced.clone()).await.is(200)["id"], 1);
    assert_eq!(register(&proxy, "a", avro("long")).await.is(200)["id"], 2);

    assert_eq!(proxy.post("/confluent/subjects/a?deleted=False", spaced).await.is(200), first);
    assert_eq!(code(proxy.post("/confluent/subjects/a", avro("string")).await), 40403);
    assert_eq!(get("subjects").await.is(200), json!(["a", "b/c"]));
    assert_eq!(get("subjects?subjectPrefix=b&limit=-1").await.is(200), json!(["b/c"]));
    assert_eq!(get("subjects/a/versions?offset=1").await.is(200), json!([2]));
    assert_eq!(get("subjects/a/versions/latest/schema").await.is(200), record_of("long"));
    assert_eq!(get("schemas/ids/1/subjects").await.is(200), json!(["a", "b/c"]));
    assert_eq!(get("schemas/ids/2/versions").await.is(200), json!([{ "subject": "a", "version": 2 }]));
    assert_eq!(get(&format!("schemas/guids/{}", first["guid"].as_str().unwrap())).await.is(200)["id"], 1);
    for (path, expected) in [
        ("schemas/ids/3", 40403),
        ("schemas/guids/x", 40403),
        ("subjects/a/versions/3", 40402),
        ("subjects/a/versions/0", 42202),
        ("associations", 404),
    ] {
        assert_eq!(code(get(path).await), expected, "{path}");
    }
    assert_eq!(code(register(&proxy, "a", avro("lung")).await), 42201);
    assert_eq!(code(register(&proxy, "a", json!({ "schema": record_of("double"), "id": 7 })).await), 42205);

    let in_process = axum::http::Request::get("/schemas/ids/2").body(axum::body::Body::empty()).unwrap();
    assert_eq!(proxy.server.admin.confluent_api().oneshot(in_process).await.unwrap().status(), 200);
}

#[tokio::test]
async fn compatibility_follows_the_subjects_level_and_then_the_default() {
    let site = Site::new();
    let proxy = site.start("").await;
    let test = async |rest, kind| {
        proxy.post(&format!("/confluent/compatibility/subjects/a/{rest}"), avro(kind)).await
    };
    assert_eq!(test("versions/latest", "long").await.is(200)["is_compatible"], true);
    register(&proxy, "a", avro("long")).await.is(200);
    assert_eq!(proxy.get("/confluent/config").await.is(200), json!({ "compatibilityLevel": "BACKWARD" }));
    register(&proxy, "a", avro("int")).await.says(409, "amount");
    test("versions/1", "int").await.says(200, "amount");
    assert_eq!(test("versions", "double").await.is(200)["is_compatible"], true);

    proxy.put("/confluent/config", json!({ "compatibility": "NONE" })).await.is(200);
    register(&proxy, "a", avro("string")).await.is(200);
    assert_eq!(code(proxy.get("/confluent/config/a").await), 40408);
    proxy.get("/confluent/config/a?defaultToGlobal=true").await.says(200, "NONE");
    assert_eq!(code(proxy.put("/confluent/config/a", json!({ "compatibility": "SOME" })).await), 42203);
    proxy.put("/confluent/config/a", json!({ "compatibility": "BACKWARD_TRANSITIVE" })).await.is(200);
    register(&proxy, "a", avro("bytes")).await.says(409, "version 1");
    proxy.delete("/confluent/config/a").await.says(200, "BACKWARD_TRANSITIVE");
    register(&proxy, "a", avro("bytes")).await.is(200);
}

#[tokio::test]
async fn a_deleted_schema_stays_readable_until_it_is_removed() {
    let site = Site::new();
    let proxy = site.start("").await;
    let inner = json!({ "schema": json!({ "type": "fixed", "name": "Hash", "size": 4 }).to_string() });
    let references = json!([{ "name": "Hash", "subject": "hash", "version": -1 }]);
    let outer =
        json!({ "schema": record(json!([{ "name": "hash", "type": "Hash" }])), "references": references });
    register(&proxy, "a", outer.clone()).await.says(422, "does not exist");
    register(&proxy, "hash", inner).await.is(200);
    assert_eq!(register(&proxy, "a", outer).await.is(200)["references"][0]["version"], 1);
    assert_eq!(proxy.get("/confluent/subjects/hash/versions/1/referencedby").await.is(200), json!([2]));

    let delete = async |rest: &str| proxy.delete(&format!("/confluent/subjects/{rest}")).await;
    assert_eq!(code(delete("hash").await), 42206);
    assert_eq!(code(delete("a?permanent=true").await), 40405);
    assert_eq!(delete("a/versions/latest").await.is(200), 1);
    assert_eq!(code(delete("a/versions/1").await), 40406);
    assert_eq!(proxy.get("/confluent/subjects").await.is(200), json!(["hash"]));
    assert_eq!(code(proxy.get("/confluent/subjects/a/versions/1").await), 40401);
    proxy.get("/confluent/subjects/a/versions/latest?deleted=True").await.is(200);
    proxy.get("/confluent/schemas/ids/2").await.is(200);
    assert_eq!(proxy.get("/confluent/schemas/ids/2/versions").await.is(200), json!([]));

    assert_eq!(delete("a?permanent=true").await.is(200), json!([1]));
    assert_eq!(code(proxy.get("/confluent/schemas/ids/2").await), 40403);
    assert_eq!(register(&proxy, "a", avro("int")).await.is(200)["id"], 3);
}

#[tokio::test]
async fn a_proto_file_is_checked_whole_and_served_as_a_descriptor() {
    let site = Site::new();
    let proxy = site.start("").await;
    register(&proxy, "kinds", proto("enum Kind { PLAIN = 0; }", json!([]))).await.is(200);
    let file = |second: &str| {
        let first = "import \"kind.proto\"; import \"google/type/money.proto\";
            message First { Kind kind = 1; map<string, google.type.Money> prices = 2; }";
        proto(
            &format!("{first} {second}"),
            json!([{ "name": "kind.proto", "subject": "kinds", "version": 1 }]),
        )
    };
    let id = register(&proxy, "a", file("message Second { int32 count = 1; }")).await.is(200)["id"].take();
    register(&proxy, "a", file("message Second { string count = 1; }")).await.says(409, "Second.count");
    register(&proxy, "a", file("")).await.says(409, "Second: the message is removed");
    register(&proxy, "a", file("message Second { int32 count = 1; bool more = 2; }")).await.is(200);

    let mut serialized = proxy.get(&format!("/confluent/schemas/ids/{id}?format=serialized")).await.is(200);
    let descriptor = BASE64_STANDARD.decode(serialized["schema"].as_str().unwrap()).unwrap();
    let first = FileDescriptorProto::decode(&*descriptor).unwrap().message_type.remove(0);
    assert_eq!(first.field[0].type_name(), ".Kind");
    assert!(first.nested_type[0].options.as_ref().unwrap().map_entry());
    serialized["id"].take();
    assert_eq!(proxy.post("/confluent/subjects/a", serialized).await.is(200)["id"], id);
}

#[tokio::test]
async fn a_file_of_many_linked_messages_is_compared() {
    const MESSAGES: usize = 1000;
    let site = Site::new();
    let proxy = site.start("").await;
    let file = |last: &str| {
        let chain: String =
            (0..MESSAGES).map(|n| format!("message M{n} {{ M{} next = 1; }}", n + 1)).collect();
        proto(
            &format!(
                "package shop; {chain} message M{MESSAGES} {{ {last} }} message a_b {{}} message aB {{}}"
            ),
            json!([]),
        )
    };
    register(&proxy, "a", file("int32 count = 1;")).await.is(200);
    register(&proxy, "a", file("int64 count = 1;")).await.is(200);
    register(&proxy, "a", file("string count = 1;")).await.says(409, "M1000.count");
}
