//! JSON Schema's verdicts, and the words for them.

use schemagate::validate::{Reason, Strictness};
use serde_json::json;

use crate::{DRAFT_4, DRAFT_7, assert_verdicts, for_schema, load, refusal, source};

#[test]
fn a_violation_gives_the_place_and_what_was_expected_but_no_values() {
    let validator = for_schema(&json!({"additionalProperties": false, "properties": {
        "id": {"type": "string", "pattern": "^ord-"},
        "amount": {"type": ["number", "null"], "exclusiveMinimum": 0, "maximum": 10},
        "state": {"enum": ["open", "paid"]},
        "tags": {"items": {"maxLength": 3}, "uniqueItems": true},
        "users": {"additionalProperties": {"required": ["age"], "properties": {"age": {"type": "integer"}}}},
        "rest": {"anyOf": [{"properties": {"a": true}}], "unevaluatedProperties": {"type": "null"}},
    }}));
    let cases = [
        (r#"{"id":"secret"}"#, Reason::Constraint, "id: expected a match for `^ord-`, found another string"),
        (r#"{"amount":"secret"}"#, Reason::WrongType, "amount: expected null or a number, found a string"),
        (
            r#"{"amount":77}"#,
            Reason::Constraint,
            "amount: expected a number greater than 0 and no greater than 10, found a number out of range",
        ),
        (
            r#"{"state":"secret"}"#,
            Reason::Constraint,
            r#"state: expected "open" or "paid", found another string"#,
        ),
        (
            r#"{"tags":["a","secret"]}"#,
            Reason::Constraint,
            "tags[1]: expected at most 3 characters, found more",
        ),
        (
            r#"{"tags":["a","\u0061"]}"#,
            Reason::Constraint,
            "tags: expected unique items, found two that are equal",
        ),
        (
            r#"{"users":{"secret":{"age":1.5}}}"#,
            Reason::WrongType,
            "users.*.age: expected an integer, found a fraction",
        ),
        (
            r#"{"users":{"secret":{}}}"#,
            Reason::MissingField,
            "users.*.age: expected an integer, found nothing: the field is missing",
        ),
        (
            r#"{"coupon":1}"#,
            Reason::UnknownField,
            "coupon: expected only declared fields, found an undeclared one",
        ),
    ];
    for (payload, reason, text) in cases {
        assert_eq!(refusal(&validator, payload), (reason, text.into()));
    }
    let (_, text) = refusal(&validator, r#"{"rest":{"a":1,"b":"secret"}}"#);
    assert!(text.starts_with("rest") && !text.contains("secret"), "{text}");
}

#[test]
fn a_tagged_choice_is_explained_by_the_branch_that_the_tag_names() {
    let branch =
        |kind: &str, field: &str| json!({"properties": {"kind": {"const": kind}}, "required": [field]});
    let validator = for_schema(&json!({"oneOf": [branch("card", "last4"), branch("bank", "iban")]}));
    assert_verdicts(
        &validator,
        &[r#"{"iban":1,"kind":"bank"}"#, r#"{"last4":1}"#],
        &[r#"{"last4":1,"iban":1}"#],
    );
    assert!(refusal(&validator, r#"{"last4":1,"kind":"bank"}"#).1.starts_with("iban: "));
    assert_eq!(
        refusal(&validator, r#"{"kind":"cash"}"#).1,
        r#"kind: expected "card" or "bank", found another string"#
    );
}

#[test]
fn only_the_last_of_a_repeated_key_counts() {
    let integer = json!({"properties": {"a": {"type": "integer"}}});
    let (ends_well, ends_badly) = (r#"{"a":"x" , "\u0061":1}"#, r#"{"a":1,"a":"x"}"#);
    assert_verdicts(&for_schema(&integer), &[ends_well], &[ends_badly]);
    assert_verdicts(&for_schema(&json!({"not": integer})), &[ends_badly], &[ends_well]);
    assert_verdicts(&for_schema(&json!({"oneOf": [integer, true]})), &[ends_badly], &[ends_well]);
    assert_verdicts(&for_schema(&json!({"maxProperties": 1})), &[ends_well], &[]);
    assert_verdicts(&for_schema(&json!({"minProperties": 2})), &[], &[ends_well]);
}

#[test]
fn each_draft_keeps_its_own_meaning() {
    assert_verdicts(&for_schema(&json!({"type": "integer"})), &["1.0", "1e2"], &["1.5"]);
    let draft_4 =
        json!({"$schema": DRAFT_4, "type": "integer", "minimum": 1, "exclusiveMinimum": true, "const": 9});
    assert_verdicts(&for_schema(&draft_4), &["2"], &["1", "2.0"]);
    let mut beside = json!({"$ref": "#/definitions/any", "definitions": {"any": {}}, "type": "null"});
    assert_verdicts(&for_schema(&beside), &["null"], &["1"]);
    beside["$schema"] = DRAFT_7.into();
    assert_verdicts(&for_schema(&beside), &["null", "1"], &[]);
}

#[test]
fn format_is_asserted_up_to_draft_7_or_when_strict() {
    let (good, bad) = (&["\"2024-02-29\""], &["\"2025-02-29\""]);
    let schema = json!({"format": "date"});
    assert_verdicts(&for_schema(&schema), bad, &[]);
    assert_verdicts(&load(&source(&schema), Strictness::Strict).unwrap(), good, bad);
    assert_verdicts(&for_schema(&json!({"$schema": DRAFT_7, "format": "date"})), good, bad);
}

#[test]
fn bounds_are_exact_past_the_precision_of_a_double() {
    let validator = for_schema(
        &json!({"exclusiveMinimum": -9_007_199_254_740_993_i64, "maximum": 9_007_199_254_740_993_i64}),
    );
    let outside = ["9007199254740994", "9007199254740994.0", "-9007199254740993"];
    assert_verdicts(&validator, &["9007199254740993", "-9007199254740992", "-9007199254740992.0"], &outside);
}

#[test]
fn a_dynamic_reference_follows_the_outermost_anchor() {
    let tree =
        json!({"$id": "tree", "$dynamicAnchor": "node", "properties": {"next": {"$dynamicRef": "#node"}}});
    let schema =
        json!({"$dynamicAnchor": "node", "$ref": "tree", "required": ["id"], "$defs": {"tree": tree}});
    let validator = for_schema(&schema);
    assert_verdicts(&validator, &[r#"{"id":1,"next":{"id":2}}"#], &[]);
    assert_eq!(refusal(&validator, r#"{"id":1,"next":{}}"#).0, Reason::MissingField);
}

#[test]
fn verdicts_stay_the_same_once_many_conditions_have_proved_slow() {
    let case = |kind| json!({"if": {"properties": {"kind": {"const": kind}}}, "then": {"required": [format!("f{kind}")]}});
    let validator = for_schema(&json!({"allOf": (0..40).map(case).collect::<Vec<_>>()}));
    for kind in 0..40 {
        assert_verdicts(&validator, &[&json!({format!("f{kind}"): null, "kind": kind}).to_string()], &["{"]);
        let (_, text) = refusal(&validator, json!({"kind": kind}).to_string());
        assert!(text.starts_with(&format!("f{kind}: ")), "{text}");
    }
}

#[test]
fn a_tag_picks_the_conditions_that_are_tried_unless_it_is_missing_or_repeated() {
    let case = |kind| json!({"if": {"properties": {"kind": {"const": kind}}}, "then": {"required": [kind]}});
    let validator = for_schema(&json!({"allOf": [case("a"), case("b"), case("c")], "maxProperties": 3}));
    let valid = [
        r#"{"b":0,"kind":"b"}"#,
        r#"{"\u006bind":"\u0063","c":0}"#,
        r#"{"kind":"d"}"#,
        r#"{"kind":1}"#,
        r#"{"a":0,"b":0,"c":0}"#,
        r#"{"kind":"a","kind":"b","b":0}"#,
    ];
    let invalid = [
        r#"{"a":0,"kind":"b"}"#,
        r#"{"\u006bind":"\u0063"}"#,
        r#"{"a":0,"b":0}"#,
        r#"{"kind":"b","kind":"a","b":0}"#,
        r#"{"kind":"a","a":0,"b":0,"c":0}"#,
    ];
    assert_verdicts(&validator, &valid, &invalid);
    assert!(refusal(&validator, invalid[0]).1.starts_with("b: "));
}

#[test]
fn keys_that_start_alike_are_told_apart_in_any_order() {
    let fields = json!({"customer_id": {"type": "integer"}, "customer_ip": {"type": "string"}, "c": false});
    let validator = for_schema(&json!({"properties": fields, "required": ["customer_id"]}));
    let valid = [r#"{"customer_ip": "", "customer_id": 1}"#, r#"{"customer_id":1,"customer_i":[],"cc":0}"#];
    let invalid =
        [r#"{"customer_ip": 1, "customer_id": 1}"#, r#"{"customer_idx":1}"#, r#"{"customer_id":1,"c":0}"#];
    // Often enough for the order of keys to be learnt.
    (0..100).for_each(|_| assert_verdicts(&validator, &valid, &invalid));
}

#[test]
fn unique_items_differ_in_value_and_not_in_spelling() {
    let distinct =
        [r#"[{"a":1,"b":2},{"a":2,"b":1}]"#, "[[1,2],[2,1],[],{}]", "[9007199254740992,9007199254740993]"];
    let equal =
        [r#"[{"a":1,"b":2},{"b":2.0,"\u0061":1}]"#, r#"[{"a":1,"a":2},{"a":2}]"#, "[0,-0.0]", "[[10],[1e1]]"];
    assert_verdicts(&for_schema(&json!({"uniqueItems": true})), &distinct, &equal);
}
