use schemagate::policy::rules::Rule;
use serde_json::json;

use crate::support::{Message, assert_contains};

fn order() -> Message {
    Message::json(json!({
        "id": "SECRET-7", "amount": 10, "rate": 0.5, "big": 9_007_199_254_740_993_u64, "note": null,
        "at": "2024-05-17T09:30:00Z", "first-name": "Zoë \"Z\"", "tags": {"a": 1, "b": 2},
        "lines": [{"sku": "x", "count": 2, "price": 1.5}, {"sku": "y", "count": 1, "price": 7}],
    }))
}

#[test]
fn numbers_mix_whatever_their_spelling() {
    order().satisfies(&[
        "this.amount > 0 && this.amount > 0.0 && this.amount == 10u && this.amount in [5, 10]",
        "this.amount * this.rate == 5 && this.amount / 4 == 2.5 && this.amount % 2 == 0 && -this.rate < 0",
        "this.big == 9007199254740993 && this.big - 1 == 9007199254740992",
        "size(this.lines) * 5 == this.amount && 7 / 2 == 3 && 1u + 1 == 2",
        "!(0.0 / 0.0 < this.rate) && !(this.rate <= 0.0 / 0.0)",
    ]);
}

#[test]
fn null_and_absent_fields_are_alike() {
    order().satisfies(&[
        "has(this.id) && !has(this.note) && !has(this.coupon) && !has(this.coupon.code) && !has(this.note.text)",
        "this.note == null && this.coupon == null && null == this.coupon.code && this['id'] != null",
        "this.?note.orValue(1) == 1 && this.?coupon.?code.orValue(2) == 2 && this.?tags.?a.orValue(0) == 1",
        "this.lines[0] != null && this.lines.all(line, line != null)",
"'note' in this && !('coupon' in this)",
        "this.coupon > 0 || this.amount > 0",
    ]);
}

#[test]
fn loops_indexes_and_functions_see_all_that_they_read() {
    order().satisfies(&[
        "this.lines.all(line, line.count > 0) && this.lines.exists_one(line, line.sku == 'y')",
        "this.lines.map(line, line.count * line.price) == [3, 7] && this.lines[1].sku == 'y'",
        "this.lines.filter(line, line.count > 1)[0].sku == 'x'",
        "this.lines.all(a, this.lines.exists_one(b, a == b)) && this.lines.all(this, this.count < 3)",
        "this.lines.all(index, line, line.count == 2 - index)",
        "this.tags.all(key, this.tags[key] > 0) && this.tags.size() == 2 && this.tags == {'a': 1, 'b': 2}",
        "(this.amount > 5 ? this.lines[0] : this.lines[1]).sku == 'x'",
        "cel.bind(line, this.lines[0], line.price == 1.5) && math.greatest(this.rate, 0.1) == 0.5",
        r#"this['first-name'] == 'Zoë "Z"' && size(this.`first-name`) == 7 && this.id.lowerAscii() == 'secret-7'"#,
        r"this.id.matches('^[A-Z]+-\\d$') && !matches(this.id, '^x') && 'x'.matches(this.lines[0].sku)",
        "timestamp(this.at) - duration('1h') > timestamp('2024-01-01T00:00:00Z')",
        "cidr('10.0.0.0/8').containsIP('10.1.' + string(this.amount) + '.1') && type(this.big) == type(1)",
"type(this.id) == string && type(timestamp(this.at)) == google.protobuf.Timestamp",
    ]);
}

#[test]
fn the_last_of_a_repeated_key_counts_however_it_is_written() {
    Message::json(r#"{"a": 1, "b": {"c": 1}, "\u0061": -1, "b": {}}"#)
        .satisfies(&["this.a < 0", "!has(this.b.c)"]);
}

#[test]
fn a_violation_names_the_rule_and_the_cause_but_no_value() {
    assert_eq!(
        order().verdict(&["true", "this.tags.a > 1"]),
        "tags.a: the rule `this.tags.a > 1` does not hold"
    );
    for (rule, cause) in [
        ("this.coupon > 0", "there is no field coupon"),
        ("this.tags[this.id] > 0", "a map lacks the key"),
        ("this.note > 0", "> does not apply to null and int"),
        ("this.id + 1 > 0", "+ does not apply to string and int"),
        ("this.id.x > 0", "string has no fields"),
        ("int(this.id) > 0", "int() cannot take this value"),
        ("timestamp(this.id) > timestamp(0)", "timestamp() cannot take this value"),
        ("this.id.matches(this.id + '(')", "matches() cannot take this value"),
        ("this.big * this.big > 0", "too large"),
        ("this.big / 0 > 0", "divides by zero"),
        ("this.lines[2].count > 0", "outside its list"),
        ("this.id", "of type string, not bool"),
    ] {
        let verdict = order().verdict(&[rule]);
        assert_contains(&verdict, "cannot be evaluated: ");
        assert_contains(&verdict, cause);
        assert!(!verdict.contains("SECRET") && !verdict.contains("9007"), "{verdict}");
    }
    assert_contains(&Message::json("{\"a\": 1} x").verdict(&["this.a == 1"]), "not JSON");
}

#[test]
fn a_faulty_rule_is_refused_when_it_is_compiled() {
    for (rule, cause) in [
        ("this.a >", "syntax error at column 9"),
        ("", "syntax error"),
        ("this.a = 1", "syntax error"),
        ("amount > 0", "unknown name amount"),
        ("this.a.all(x, y > 0)", "unknown name y"),
        ("this.a.length() > 0", "unknown function length"),
        ("this.a.matches('(')", "invalid pattern: unclosed group"),
        ("this.a > timestamp('yesterday')", "can never be evaluated"),
        ("1 + 1", "neither true nor false"),
        (&format!("this.a{} > 0", "+1".repeat(60)), "nests deeper"),
        (&format!("this.a{} > 0", "+1".repeat(8000)), "syntax error"),
        (&format!("{}true{}", "(".repeat(4000), ")".repeat(4000)), "syntax error"),
        (&"x".repeat(20_000), "longer than"),
    ] {
        assert_contains(&Rule::compile(rule).unwrap_err().to_string(), cause);
    }
}

#[test]
fn the_deepest_rule_and_the_deepest_message_fit_the_stack() {
    // The smallest stack that rules run on is the main thread's, in `validate`.
    std::thread::Builder::new().stack_size(8 << 20).spawn(go_deepest).unwrap().join().unwrap();
}

fn go_deepest() {
    order().satisfies(&[&format!("this.amount{} == 50", " + 1".repeat(40))]);
    let nested = |depth| Message::json(format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth)));
    assert_eq!(nested(512).verdict(&["[this].all(it, it == this)"]), "ok");
    assert_contains(&nested(100_000).verdict(&["this == this"]), "nest more than 512 deep");
}

#[test]
fn loops_within_loops_are_stopped() {
    let verdict =
        Message::json(json!(vec![0; 2000])).verdict(&["this.all(a, size(this.filter(b, false)) == 0)"]);
    assert_contains(&verdict, "more than 1000000 steps");
}
