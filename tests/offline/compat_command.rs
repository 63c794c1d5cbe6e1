use serde_json::json;

use crate::support::{Folder, assert_contains, record};

/// Each version reads the one before, but the last cannot read the first.
fn versions() -> Folder {
    let folder = Folder::new();
    folder.write("v1.avsc", record(json!([])).to_string());
    folder.write("v2.avsc", record(json!([{"name": "tip", "type": "int", "default": 0}])).to_string());
    folder.write("v3.avsc", record(json!([{"name": "tip", "type": "long"}])).to_string());
    folder
}

#[test]
fn each_strategy_gives_its_verdict() {
    let folder = versions();
    for (strategy, upward, downward) in [
        ("always-compatible", 0, 0),
        ("ALWAYS_INCOMPATIBLE", 1, 1),
        ("backward", 0, 0),
        ("BACKWARD_TRANSITIVE", 1, 0),
        ("forward", 1, 0),
        ("forward-transitive", 1, 1),
        ("FULL", 1, 0),
        ("full-transitive", 1, 1),
    ] {
        let code = |files| folder.run(&format!("compat --strategy {strategy} {files}")).code;
        assert_eq!(code("v1.avsc v2.avsc v3.avsc"), upward, "{strategy}");
        assert_eq!(code("v3.avsc v2.avsc v1.avsc"), downward, "{strategy}");
        assert_eq!(code("v3.avsc v3.avsc"), 0, "{strategy}");
    }
}

#[test]
fn a_refusal_names_the_version_the_field_and_the_cause() {
    let folder = versions();
    assert_eq!(folder.run("compat v1.avsc v2.avsc").stdout, "compatible\n");
    assert_eq!(
        folder.run("compat --strategy backward-transitive v1.avsc v2.avsc v3.avsc").stdout,
        "incompatible with v1.avsc: tip: the old schema lacks this field, and the new schema gives it no default\n"
    );
    assert_contains(&folder.run("compat order.avsc order.json").stdout, "from AVRO to JSON Schema");
}

#[test]
fn an_unusable_schema_exits_with_2() {
    let folder = versions();
    folder.write("broken.avsc", "{\n\"type\": ");
    let outcome = folder.run("compat v1.avsc broken.avsc");
    assert_eq!(outcome.code, 2);
    assert_contains(&outcome.stderr, "broken.avsc:2: ");
    assert_eq!(folder.run("compat v1.avsc").code, 2);
}
