//! Stored contracts that rules bind.

use serde_json::json;

use crate::support::{BOOK, LOOSE_BOOK, Site, TITLE_ONLY, binding, until};

const PATH: &str = "/schemas/protobuf/book";
const WHOLE: &[u8] = b"\x0a\x01x\x10\x01";

#[tokio::test]
async fn a_rule_follows_the_latest_version_or_a_pinned_one() {
    let site = Site::new();
    let references = ["book", "book@1", "book@v1", "book@v2", "book@v3"];
    let proxy = site.start(&references.map(binding).concat()).await;
    assert!(!proxy.passes("book", WHOLE), "a missing contract lets nothing through");

    proxy.put(PATH, json!({ "content": BOOK, "version": "v1" })).await.is(200);
    assert_eq!(references.map(|reference| proxy.passes(reference, WHOLE)), [true, true, true, false, false]);
    assert!(!proxy.passes("book", TITLE_ONLY));
    proxy.put(PATH, json!({ "content": LOOSE_BOOK, "version": "v2" })).await.is(200);
    assert_eq!(
        references.map(|reference| proxy.passes(reference, TITLE_ONLY)),
        [true, false, false, true, false]
    );
    assert_eq!(proxy.get("/contracts").await.is(200)[0]["bound"], true);
}

#[tokio::test]
async fn what_a_rule_needs_cannot_be_deleted() {
    let site = Site::new();
    let proxy = site.start(&["book", "shop/pinned@1", "shop/followed"].map(binding).concat()).await;
    proxy.put(PATH, json!({ "content": BOOK })).await.is(200);
    proxy.delete(PATH).await.says(409, "binds the contract `book`");
    for id in ["pinned", "followed"] {
        let path = proxy.entry(id, "protobuf").await;
        proxy.post_bytes(&path, BOOK).await.is(200);
        proxy.post_bytes(&path, LOOSE_BOOK).await.is(200);
        assert_eq!(proxy.passes("shop/followed", TITLE_ONLY), id == "followed");
        proxy.delete(&path).await.is(409);
        proxy.delete(&format!("{path}/versions/2")).await.is(200);
        proxy.delete(&format!("{path}/versions/1")).await.is(409);
    }
    assert!(proxy.passes("shop/followed", WHOLE) && !proxy.passes("shop/followed", TITLE_ONLY));
}

#[tokio::test]
async fn a_reload_binds_and_frees_contracts() {
    let site = Site::new();
    let (writer, reader) = (site.start("").await, site.start("").await);
    writer.put(PATH, json!({ "content": BOOK })).await.is(200);
    reader.server.reload(site.config(&binding("book"))).await;
    assert!(reader.passes("book", WHOLE) && !reader.passes("book", TITLE_ONLY));

    writer.put(PATH, json!({ "content": LOOSE_BOOK })).await.is(200);
    until("the other process's update", || reader.passes("book", TITLE_ONLY)).await;
    reader.server.reload(site.config("")).await;
    reader.delete(PATH).await.is(200);
    reader.server.reload(site.config(&binding("book"))).await;
    assert!(!reader.passes("book", WHOLE));
}

#[tokio::test]
async fn another_schemas_change_disturbs_no_producer() {
    let site = Site::new();
    let proxy = site.start(&binding("book")).await;
    proxy.put(PATH, json!({ "content": BOOK })).await.is(200);
    let epoch = || proxy.server.services.rulebook.epoch().current();
    let before = epoch();
    proxy.put("/schemas/protobuf/other", json!({ "content": BOOK })).await.is(200);
    assert_eq!(epoch(), before);
}
