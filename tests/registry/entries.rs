//! Versioned entries at `/contexts/{context}/schemas`, and the change feed.

use prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;
use serde_json::{Value, json};

use crate::support::{BOOK, Site, TITLE_ONLY, binding, record_of, send};

#[tokio::test]
async fn versions_count_up_and_are_never_reused() {
    let site = Site::new();
    let proxy = site.start("").await;
    proxy.post_bytes("/contexts/shop/schemas/order", record_of("int")).await.is(404);
    let path = proxy.entry("order", "avro").await;
    let empty = proxy.get(&path).await.is(200)["values"][0].take();
    assert_eq!((&empty["versions"], &empty["current"]), (&json!([]), &Value::Null));

    let upload = async |kind| proxy.post_bytes(&path, record_of(kind)).await.is(200)["values"].take();
    assert_eq!(upload("int").await, json!([{ "namespace": "shop", "id": "order", "version": 1 }]));
    upload("string").await;
    let first = proxy.get(&format!("{path}/versions/1")).await.is(200)["values"][0].take();
    assert_eq!(
        (&first["specification"], &first["current"]),
        (&json!(hex::encode(record_of("int"))), &json!(2))
    );

    proxy.delete(&format!("{path}/versions/2")).await.is(200);
    proxy.delete(&format!("{path}/versions/2")).await.is(404);
    proxy.get(&format!("{path}/versions/2")).await.is(404);
    upload("long").await;
    assert_eq!(proxy.get(&format!("{path}/versions")).await.is(200)["values"], json!([1, 3]));

    proxy.delete(&path).await.is(200);
    proxy.get(&path).await.is(404);
    proxy.entry("order", "avro").await;
    assert_eq!(upload("int").await[0]["version"], 4);
}

#[tokio::test]
async fn an_entry_is_described_anew_but_keeps_its_type() {
    let site = Site::new();
    let proxy = site.start("").await;
    let path = proxy.entry("order", "AVRO").await;
    proxy.post_bytes(&path, record_of("int")).await.is(200);
    let put = async |query| send(proxy.request("PUT", &format!("/contexts/shop/schemas?{query}"))).await;
    put("id=order&name=Order&description=It's+%C3%A9&type=avro&compatibility=FULL").await.is(200);
    put("id=order&name=Order&type=protobuf-desc").await.says(400, "cannot change");
    put("id=order&name=Order&type=thrift").await.says(400, "protobuf-desc");
    put("id=order&type=avro").await.says(400, "name");
    put("id=a@b&name=Order&type=avro").await.says(400, "letters");
    put("id=order&name=Order&type=avro&compatability=FULL").await.says(400, "compatability");
    proxy.post_bytes(&format!("{path}?compatibility=FULL"), record_of("int")).await.says(400, "PUT");
    proxy.post_bytes(&path, record_of("string")).await.says(409, "amount");
    proxy.post_bytes(&path, "{").await.says(422, "invalid JSON");
    proxy.post_bytes(&path, "").await.is(400);

    let listed = proxy.get("/contexts/shop/schemas").await.is(200);
    assert_eq!((&listed["count"], &listed["values"][0]["description"]), (&json!(1), &json!("It's é")));
    assert_eq!(proxy.get("/contexts/other/schemas").await.is(200)["count"], 0);
}

#[tokio::test]
async fn a_descriptor_set_is_a_contract() {
    let site = Site::new();
    let proxy = site.start(&binding("shop/book")).await;
    let file = protox::file::File::from_source("book.proto", BOOK).unwrap().file_descriptor_proto().clone();
    let descriptors = FileDescriptorSet { file: vec![file] }.encode_to_vec();
    let path = proxy.entry("book", "protobuf-desc").await;
    proxy.post_bytes(&path, descriptors.clone()).await.is(200);
    assert_eq!(proxy.get(&path).await.is(200)["values"][0]["specification"], hex::encode(descriptors));
    assert!(proxy.passes("shop/book", b"\x0a\x01x\x10\x01") && !proxy.passes("shop/book", TITLE_ONLY));
}

#[tokio::test]
async fn the_feed_is_paged_from_a_cursor() {
    let site = Site::new();
    let proxy = site.start("").await;
    let path = proxy.entry("order", "avro").await;
    proxy.post_bytes(&path, record_of("int")).await.is(200);
    proxy.delete(&path).await.is(200);
    proxy.put("/schemas/protobuf/book", json!({ "content": BOOK })).await.is(200);

    let (mut cursor, mut seen) = (json!(0), Vec::new());
    for more in [true, false, false] {
        let page = proxy.get(&format!("/changes?cursor={cursor}&limit=2")).await.is(200);
        assert_eq!(page["more"], more);
        for change in page["changes"].as_array().unwrap() {
            assert_eq!(change["caller"], "anonymous@127.0.0.1");
            humantime::parse_rfc3339(change["time"].as_str().unwrap()).unwrap();
            seen.push(json!([change["action"], change["name"], change["version"]]));
        }
        cursor = page["cursor"].clone();
    }
    let expected = json!([
        ["describe", "shop/order", null],
        ["upload", "shop/order", 1],
        ["delete", "shop/order", null],
        ["upload", "book", 1]
    ]);
    assert_eq!(json!(seen), expected);
}
