use fastrand::Rng;
use schemagate::schema::Format;
use schemagate::schema::compat::Strategy::{Backward, Full};
use serde_json::{Map, Value, json};

use crate::support::{assert_contains, change, parse};

fn backward(old: &Value, new: &Value) -> String {
    change(Backward, &parse(Format::JsonSchema, old), &parse(Format::JsonSchema, new))
}

fn closed(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn variant(tag: &str, of: &str) -> Value {
    json!({"type": "object", "properties": {"kind": {"const": tag}, "n": {"type": of}}, "required": ["kind"]})
}

#[test]
fn a_wider_schema_reads_a_narrower_one_and_not_the_reverse() {
    let tree = |of| json!({"properties": {"n": {"type": of}, "below": {"items": {"$ref": "#"}}}});
    let when = |most| json!({"if": {"required": ["a"]}, "then": {"properties": {"b": {"maximum": most}}}});
    let sealed = |properties| json!({"allOf": [{"properties": properties}], "unevaluatedProperties": false});
    let draft_4 = "http://json-schema.org/draft-04/schema#";
    for (narrow, wide, refusal) in [
        (json!({"type": "integer"}), json!({"type": "number"}), r#"allows the type "number""#),
        (
            json!({"type": ["string", "null"]}),
            json!({"anyOf": [{"type": "string"}, {"type": ["null", "array"]}]}),
            "array",
        ),
        (json!({"enum": ["a"]}), json!({"enum": ["a", "b"]}), r#"allows "b""#),
        (json!({"enum": ["ab", "ac"]}), json!({"type": "string", "pattern": "^a"}), "only listed values"),
        (json!({"enum": [1, 2]}), json!({"oneOf": [{"const": 1}, {"const": 2}, {"const": 3}]}), "allows 3"),
        (json!({"maxLength": 5}), json!({"maxLength": 9}), r#""maxLength": 5"#),
        (json!({"exclusiveMinimum": 0}), json!({"minimum": 0}), "exclusiveMinimum"),
        (
            json!({"$schema": draft_4, "minimum": 0, "exclusiveMinimum": true}),
            json!({"minimum": 0}),
            "minimum",
        ),
        (json!({"type": "integer", "exclusiveMinimum": 0}), json!({"minimum": 1}), "type"),
        (json!({"multipleOf": 10}), json!({"multipleOf": 5}), "multipleOf"),
        (json!({"pattern": "^a"}), json!({}), "cannot be proved"),
        (json!({"required": ["a", "b"]}), json!({"required": ["a"]}), "b: the new schema requires it"),
        (closed(json!({})), closed(json!({"a": {"type": "string"}})), "a: the old schema allows it"),
        (closed(json!({})), json!({"type": "object"}), "undeclared properties"),
        (
            json!({"properties": {"a": {"type": "string"}}}),
            json!({}),
            "a: the new schema limits this property",
        ),
        (sealed(json!({"a": {}})), sealed(json!({"a": {}, "b": {}})), "b: "),
        (
            json!({"patternProperties": {"^x": {"maximum": 1}}}),
            json!({"properties": {"xy": {"maximum": 2}}}),
            "xy: ",
        ),
        (
            json!({"dependentRequired": {"a": ["b", "c"]}}),
            json!({"dependentRequired": {"a": ["b"]}}),
            "dependent",
        ),
        (json!({"items": {"type": "integer"}}), json!({"prefixItems": [{"type": "number"}]}), "[0]: "),
        (json!({"not": {"type": "number"}}), json!({"not": {"type": "integer"}}), "not"),
        (tree("integer"), tree("number"), "n: "),
        (when(1), when(2), "b: "),
        (
            json!({"oneOf": [variant("a", "integer"), variant("b", "string")]}),
            json!({"oneOf": [variant("c", "null"), variant("b", "string"), variant("a", "number")]}),
            "has no branch",
        ),
    ] {
        assert_eq!(backward(&narrow, &wide), "ok", "{narrow} to {wide}");
        assert_contains(&backward(&wide, &narrow), refusal);
    }
}

#[test]
fn moving_a_subschema_or_describing_it_changes_nothing() {
    let money = json!({"type": "number", "minimum": 0});
    let old = parse(Format::JsonSchema, closed(json!({"total": money})));
    let mut new = closed(json!({"total": {"$ref": "#/$defs/money", "description": "In euros"}}));
    new["$defs"] = json!({"money": money});
    assert_eq!(change(Full, &old, &parse(Format::JsonSchema, new)), "ok");
}

#[test]
fn what_is_beyond_proof_passes_only_unchanged_and_the_refusal_says_so() {
    let sealed = |name: &str, title| {
        let choice = json!([{"$ref": "#/$defs/a"}, {"properties": {name: true}}]);
        json!({"anyOf": choice, "unevaluatedProperties": false, "$defs": {"a": {"title": title}}})
    };
    assert_eq!(backward(&sealed("title", "A"), &sealed("title", "B")), "ok");
    assert_contains(&backward(&sealed("title", "A"), &sealed("default", "A")), "cannot be proved");
}

#[test]
fn a_keyword_that_the_writers_draft_ignores_proves_nothing() {
    let old = json!({"$schema": "http://json-schema.org/draft-04/schema#", "const": 1});
    assert_contains(&backward(&old, &json!({"const": 1})), "only listed values");
    let asserted = json!({"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"});
    assert_contains(&backward(&json!({"format": "date"}), &asserted), "format");
}

#[test]
fn a_long_chain_of_references_is_followed_up_to_a_limit() {
    let chain = |length: usize, end| {
        let link = |index| json!({"properties": {"next": {"$ref": format!("#/$defs/{}", index + 1)}}});
        let mut links: Map<_, _> = (0..length).map(|index| (index.to_string(), link(index))).collect();
        links.insert(length.to_string(), json!({"type": end}));
        json!({"$ref": "#/$defs/0", "$defs": links})
    };
    assert_eq!(backward(&chain(500, "integer"), &chain(500, "number")), "ok");
    assert_contains(&backward(&chain(2100, "integer"), &chain(2100, "number")), "too deep");
}

const NAMES: [&str; 3] = ["a", "b", "ab"];

fn instance(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(0..if depth == 0 { 5 } else { 9 }) {
        0 => Value::Null,
        1 | 2 => rng.i8(0..4).into(),
        3 => 1.5.into(),
        4 => NAMES[rng.usize(..3)].into(),
        5 => (0..rng.u8(..4)).map(|_| instance(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (NAMES[rng.usize(..3)], instance(rng, depth - 1))).collect(),
    }
}

fn keyword(rng: &mut Rng, depth: u8) -> (String, Value) {
    let types = ["null", "integer", "number", "string", "array", "object"];
    let name = |rng: &mut Rng| NAMES[rng.usize(..3)];
    let inner = |rng: &mut Rng| schema(rng, depth - 1);
    let (keywords, value) = match rng.u8(0..if depth == 0 { 7 } else { 17 }) {
        0 => ("type", json!(types[rng.usize(..6)])),
        1 => ("type", json!([types[rng.usize(..3)], types[rng.usize(3..6)]])),
        2 => ("enum", json!([instance(rng, 1), "c"])),
        3 => ("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", json!(rng.u8(1..4))),
        4 => (
            "minLength maxLength minItems maxItems minProperties minContains maxContains",
            json!(rng.u8(..3)),
        ),
        5 => ("required", json!([name(rng)])),
        6 => ("dependentRequired", json!({name(rng): [name(rng)]})),
        7 | 8 => ("properties properties patternProperties dependentSchemas", json!({name(rng): inner(rng)})),
        9 | 10 => ("additionalProperties unevaluatedProperties propertyNames", inner(rng)),
        11 => ("items unevaluatedItems contains", inner(rng)),
        12 | 13 => ("not if then else", inner(rng)),
        14 => ("items additionalProperties", json!({"$ref": "#"})),
        _ => ("allOf anyOf oneOf prefixItems", json!([inner(rng), inner(rng)])),
    };
    (rng.choice(keywords.split(' ').collect::<Vec<_>>()).unwrap().into(), value)
}

fn schema(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..8) {
        0 => rng.bool().into(),
        _ => (0..rng.u8(1..4)).map(|_| keyword(rng, depth)).collect::<Map<_, _>>().into(),
    }
}

/// Adds, drops or replaces one keyword, at any depth.
fn mutate(rng: &mut Rng, schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    let chosen = rng.choice(keywords.keys().cloned().collect::<Vec<_>>()).unwrap_or_default();
    let inner = match (chosen.as_str(), keywords.get_mut(&chosen)) {
        ("enum" | "dependentRequired", _) => None,
        ("properties" | "patternProperties" | "dependentSchemas", Some(Value::Object(named))) => {
            named.values_mut().next()
        }
        (_, Some(Value::Array(list))) => list.last_mut(),
        (_, value) => value,
    };
    match inner.filter(|inner| inner.is_object() && rng.bool()) {
        Some(inner) => mutate(rng, inner),
        None if rng.bool() => _ = keywords.remove(&chosen),
        None => keywords.extend([keyword(rng, 1)]),
    }
}

#[test]
fn no_document_of_the_old_schema_fails_a_new_one_that_was_proved_compatible() {
    let rng = &mut Rng::with_seed(6);
    let instances: Vec<_> = (0..300).map(|_| instance(rng, 2)).collect();
    let pairs = 1500;
    let mut proved = 0;
    for _ in 0..pairs {
        let old = schema(rng, 2);
        let mut new = old.clone();
        mutate(rng, &mut new);
        if old != new && backward(&old, &new) == "ok" {
            proved += 1;
            let [writes, reads] = [&old, &new].map(|schema| jsonschema::validator_for(schema).unwrap());
            let lost = instances.iter().find(|it| writes.is_valid(it) && !reads.is_valid(it));
            assert_eq!(lost, None, "{old} to {new}");
        }
    }
    assert!(proved > pairs / 4, "only {proved} pairs were proved");
}
