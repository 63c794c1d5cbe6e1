//! Reading a JSON Schema with its references.

use schemagate::schema::json_schema::JsonSchema;
use schemagate::schema::{SchemaError, Source};
use schemagate::validate::Strictness::Lenient;
use schemagate::validate::json::JsonValidator;
use serde_json::{Value, json};

use crate::{DRAFT_4, assert_verdicts, for_schema, load, source};

fn with_imports(root: Value, imports: &[(&str, Value)]) -> Source {
    let imports = imports.iter().map(|(name, import)| (name.to_string(), import.to_string().into_bytes()));
    Source { imports: imports.collect(), ..source(root) }
}

fn error(source: &Source) -> SchemaError {
    load(source, Lenient).unwrap_err()
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = JsonSchema::parse(&source("\u{feff}{\r\n\"type\": \"null\"\r\n}\r\n"));
    assert_eq!(saved.unwrap(), JsonSchema::parse(&source(json!({"type": "null"}))).unwrap());
}

#[test]
fn an_error_gives_the_file_the_line_and_the_cause() {
    let cases = [
        (r#""type": "null",}"#, "invalid JSON"),
        (r#""type": "int""#, "#/properties/a~1b/type"),
        (r#""required": ["a", 1]"#, "#/properties/a~1b/required/1"),
        (r##""$ref": "#/$defs/absent""##, "#/$defs/absent"),
        (r#""pattern": "(""#, "`(` is not a regular expression"),
        (r##""$ref": "#/properties/a~1b""##, "leads back to itself"),
    ];
    for (keyword, cause) in cases {
        let error = error(&source(format!("{{\"properties\": {{\n\"a/b\": {{\n{keyword}\n}}}}}}")));
        assert_eq!((error.file.as_deref(), error.line), (Some("schema.json"), Some(3)), "{error}");
        assert!(error.cause.contains(cause), "{error}");
    }
    let in_import = with_imports(json!({"$ref": "a.json"}), &[("a.json", json!({"type": 1}))]);
    assert_eq!(error(&in_import).file.as_deref(), Some("a.json"));
    assert!(
        error(&source(json!({"$schema": "http://json-schema.org/draft-03/schema#"})))
            .cause
            .contains("draft-03")
    );
}

#[test]
fn missing_files_are_asked_for_by_their_path_from_the_root() {
    let files = [
        ("parts/line item.json", json!({"$ref": "price.json#/$defs/price"})),
        ("parts/price.json", json!({"$defs": {"price": {"$ref": "../../shared/money.json"}}})),
        ("../shared/money.json", json!({"type": ["number", "array"], "items": {"$ref": "#"}})),
    ];
    for id in ["schema.json", "https://shop.example/v1/orders/order"] {
        let root = json!({"$id": id, "$ref": "parts/line%20item.json"});
        for known in 0..files.len() {
            let error = error(&with_imports(root.clone(), &files[..known]));
            assert_eq!(error.missing_import.as_deref(), Some(files[known].0), "{id}: {error}");
        }
        assert_verdicts(&load(&with_imports(root, &files), Lenient).unwrap(), &["[1.5]"], &["[true]"]);
    }
}

#[test]
fn an_identifier_with_no_extension_stands_for_a_json_file() {
    let root = json!({"$id": "https://shop.example/schemas/order", "$ref": "/schemas/address"});
    assert_eq!(error(&source(&root)).missing_import.as_deref(), Some("address.json"));
    let source = with_imports(root, &[("address.json", json!({"type": "string"}))]);
    assert_verdicts(&load(&source, Lenient).unwrap(), &["\"a\""], &["1"]);
}

#[test]
fn an_import_may_refer_back_to_the_root() {
    let root = json!({"$id": "https://shop.example/list", "type": "array", "items": {"$ref": "item.json"}});
    let source = with_imports(root, &[("./item.json", json!({"$ref": "schema.json"}))]);
    assert_verdicts(&load(&source, Lenient).unwrap(), &["[[[]]]"], &["[[1]]"]);
}

#[test]
fn a_url_is_answered_by_an_import_of_that_name_or_id_and_never_fetched() {
    let url = "https://shop.example/money.json";
    for import in [(url, json!({"type": "number"})), ("any.json", json!({"$id": url, "type": "number"}))] {
        assert_verdicts(
            &load(&with_imports(json!({"$ref": url}), &[import]), Lenient).unwrap(),
            &["1"],
            &["null"],
        );
    }
    for reference in [url, "file:///shared/money.json", "/shared/money.json"] {
        let error = error(&source(json!({"$ref": reference})));
        assert!(error.missing_import.is_none() && error.cause.contains(reference), "{error}");
    }
}

#[test]
fn an_import_has_its_own_draft_or_else_the_roots() {
    let root = json!({"$schema": DRAFT_4, "items": [{"$ref": "old.json"}, {"$ref": "new.json"}]});
    let old = json!({"minimum": 1, "exclusiveMinimum": true});
    let new = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "const": 5});
    let validator = load(&with_imports(root, &[("old.json", old), ("new.json", new)]), Lenient).unwrap();
    assert_verdicts(&validator, &["[2,5]"], &["[1,5]", "[2,4]"]);
}

#[test]
fn a_meta_schema_among_the_imports_may_switch_keywords_off() {
    let vocabulary = |name| format!("https://json-schema.org/draft/2020-12/vocab/{name}");
    let meta = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$vocabulary": {vocabulary("core"): true, vocabulary("applicator"): true},
    });
    let root = json!({"$schema": "https://shop.example/meta", "minimum": 5, "properties": {"a": false}});
    let validator = load(&with_imports(root, &[("https://shop.example/meta", meta)]), Lenient).unwrap();
    assert_verdicts(&validator, &["1"], &[r#"{"a":1}"#]);
}

#[test]
fn a_document_with_no_draft_is_read_by_the_forms_that_it_uses() {
    assert_verdicts(&for_schema(&json!({"items": [{"type": "null"}]})), &["[null,1]"], &["[1]"]);
    assert_verdicts(&for_schema(&json!({"maximum": 1, "exclusiveMaximum": true})), &["0"], &["1"]);
    let confluent = JsonSchema::parse(&source(json!({"format": "date"}))).unwrap().assuming_draft_7();
    assert_verdicts(&JsonValidator::for_json_schema(&confluent, Lenient).unwrap(), &[], &["\"soon\""]);
}

#[test]
fn jacksons_draft_3_is_understood() {
    let validator = for_schema(&json!({"type": "object", "id": "urn:jsonschema:shop:Node", "properties": {
        "id": {"type": "integer", "required": true},
        "detail": {"type": "any"},
        "next": {"type": "object", "$ref": "urn:jsonschema:shop:Node"},
    }}));
    assert_verdicts(
        &validator,
        &[r#"{"id":1,"detail":[],"next":{"id":2}}"#],
        &["{}", r#"{"id":1,"next":{"id":"a"}}"#],
    );
}
