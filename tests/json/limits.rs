//! Input that is deep, or that a careless validator would take for ever on. A test thread has 2 MiB of stack.

use schemagate::validate::Strictness::Lenient;
use schemagate::validate::{MAX_DEPTH, Reason};
use serde_json::{Map, Value, json};

use crate::{assert_verdicts, for_avro, for_schema, load, refusal, source};

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.into(), close.repeat(depth)].concat()
}

/// `count` definitions, each made from a reference to the next, and then `last`.
fn chain(count: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let links =
        (0..count).map(|index| (index.to_string(), link(json!({"$ref": format!("#/$defs/{}", index + 1)}))));
    json!({"$ref": "#/$defs/0", "$defs": links.chain([(count.to_string(), last)]).collect::<Map<_, _>>()})
}

#[test]
fn values_nest_up_to_the_limit_and_no_further() {
    let next = json!({"properties": {"next": {"$ref": "#"}}});
    let validators = [
        for_avro(
            &json!({"type": "record", "name": "L", "fields": [{"name": "next", "type": ["null", "L"]}]}),
            Lenient,
        ),
        for_schema(&json!(true)),
        for_schema(&json!({"oneOf": [{"required": ["other"], "type": "object"}, next]})),
        for_schema(&json!({"anyOf": [next], "unevaluatedProperties": false})),
        for_schema(&json!({"$dynamicAnchor": "it", "additionalProperties": {"$dynamicRef": "#it"}})),
        for_schema(&json!({"not": {"const": {"next": 1}}})),
    ];
    for validator in &validators {
        assert_verdicts(validator, &[&nested(r#"{"next":"#, "null", "}", MAX_DEPTH)], &[]);
        assert_eq!(refusal(validator, nested(r#"{"next":"#, "null", "}", MAX_DEPTH + 1)).0, Reason::TooDeep);
        assert_eq!(refusal(validator, "[".repeat(1 << 20)).0, Reason::TooDeep);
    }
}

#[test]
fn nested_unions_do_not_multiply() {
    let holder = json!({"type": "record", "name": "Node", "fields": [{"name": "next", "type": [
        "null",
        {"type": "record", "name": "A", "fields": [{"name": "in", "type": "Node"}, {"name": "a", "type": "int"}]},
        {"type": "record", "name": "B", "fields": [{"name": "in", "type": "Node"}, {"name": "b", "type": "int"}]},
    ]}]});
    let branch = |name: &str| json!({"properties": {"in": {"$ref": "#"}}, "required": [name]});
    let schema =
        json!({"properties": {"next": {"type": ["object", "null"], "anyOf": [branch("a"), branch("b")]}}});
    let document = |core| nested(r#"{"next":{"in":"#, core, r#","b":1}}"#, 200);
    for validator in [for_avro(&holder, Lenient), for_schema(&schema)] {
        assert_verdicts(&validator, &[&document("{}")], &[&document(r#"{"next":1}"#)]);
    }
}

#[test]
fn references_that_double_at_each_step_do_not_multiply() {
    for keyword in ["allOf", "anyOf"] {
        let last = json!({"type": ["string", "object"], "minLength": 2, "required": ["a"]});
        let validator = for_schema(&chain(50, |next| json!({keyword: [next, next]}), last));
        assert_verdicts(&validator, &["\"ab\"", r#"{"a":1}"#], &["\"a\"", "{}"]);
    }
}

fn tagged(kind: &str) -> Value {
    json!({"properties": {"kind": {"const": kind}}})
}

#[test]
fn the_search_for_a_tag_is_not_repeated_without_end() {
    let cases = ["a", "b", "c"].map(|kind| json!({"if": tagged(kind), "then": {"required": [kind]}}));
    let long_key = json!({"k".repeat(500_000): 0, "kind": "z"}).to_string();
    let no_tag = json!({"x": vec![0; 100_000], "a": 0, "b": 0, "c": 0}).to_string();
    for last in [json!({"anyOf": [tagged("a"), tagged("z")]}), json!({"allOf": cases})] {
        let twice = |next| json!({"if": next, "then": next, "else": false});
        assert_verdicts(&for_schema(&chain(24, twice, last)), &[&long_key, &no_tag], &[]);
    }
}

#[test]
fn nested_conditions_do_not_each_read_all_that_they_hold() {
    let inside = json!({"properties": {"in": {"$ref": "#"}}});
    let cases = ["a", "b", "c"].map(|kind| json!({"if": tagged(kind), "then": inside}));
    let core = json!({"kind": "z", "x": vec![0; 500_000]}).to_string();
    let document = nested(r#"{"kind":"a","in":"#, &core, "}", 500);
    assert_verdicts(&for_schema(&json!({"allOf": cases})), &[&document], &[]);
}

#[test]
fn an_object_too_wide_to_index_gets_the_same_verdicts() {
    let cases = ["a", "b", "c"].map(|kind| json!({"if": tagged(kind), "then": {"required": [kind]}}));
    let document = |last| format!(r#"{{{}"kind":"a",{last}}}"#, r#""x":0,"#.repeat(2000));
    let validator = for_schema(&json!({"allOf": cases}));
    assert_verdicts(&validator, &[&document(r#""a":0"#)], &[&document(r#""b":0"#)]);
}

#[test]
fn joined_patterns_neither_multiply_nor_backtrack() {
    let wide = chain(4, |next| json!({"anyOf": vec![next; 200]}), json!({"pattern": "a"}));
    assert_verdicts(&for_schema(&wide), &["\"a\""], &["\"b\""]);
    let patterns = ["x$", "q[a-z]*+0", "^y"].map(|pattern| json!({"pattern": pattern}));
    let long = format!("\"{}x\"", "q".repeat(200_000));
    assert_verdicts(&for_schema(&json!({"anyOf": patterns})), &[&long], &[]);
}

#[test]
fn the_library_is_not_asked_for_an_explanation_that_would_multiply() {
    let branch = |name: &str| json!({"type": "object", "properties": {"in": {"$dynamicRef": "#it"}}, "required": [name]});
    let validator = for_schema(&json!({"$dynamicAnchor": "it", "anyOf": [branch("a"), branch("b")]}));
    for depth in [12, 22, 60] {
        assert_eq!(
            refusal(&validator, nested(r#"{"a":1,"b":1,"in":"#, "1", "}", depth)).0,
            Reason::Constraint
        );
    }
}

#[test]
fn a_loop_or_a_long_chain_of_references_is_refused() {
    let cause = |schema: Value| load(&source(schema), Lenient).unwrap_err().cause;
    assert!(cause(json!({"$ref": "#"})).contains("leads back to itself"));
    assert!(
        cause(chain(3, |next| json!({"not": next}), json!({"$ref": "#"}))).contains("leads back to itself")
    );
    assert!(cause(chain(2000, |next| next, json!(true))).contains("chain of more than 128"));
}

#[test]
fn a_long_chain_of_fields_compiles() {
    let validator =
        for_schema(&chain(2000, |next| json!({"type": "object", "properties": {"a": next}}), json!(true)));
    assert_verdicts(&validator, &[r#"{"a":{"a":{}}}"#], &[r#"{"a":{"a":1}}"#]);
}

#[test]
fn backtracking_has_a_budget_for_the_whole_message() {
    let run = format!("\"{}\"", "a".repeat(5000));
    assert_verdicts(&for_schema(&json!({"pattern": "^(a+)+b"})), &[], &[&run]);
    assert_verdicts(&for_schema(&json!({"pattern": "^((?!b).)*$"})), &[&run], &["\"ab\""]);
    let costly = json!({"not": {"pattern": "^(a|a(?!c))*\\1b"}});
    let (one, many) = (json!(["a".repeat(12)]).to_string(), json!(vec!["a".repeat(12); 20_000]).to_string());
    let undecided = json!({"$dynamicAnchor": "it", "$defs": {"it": {"$anchor": "any"}}, "$dynamicRef": "#any", "items": costly});
    for validator in [for_schema(&json!({"items": costly})), for_schema(&undecided)] {
        assert_verdicts(&validator, &[&one], &[]);
        assert_eq!(refusal(&validator, &many).0, Reason::TooLarge);
    }
}
