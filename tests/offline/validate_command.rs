use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{Folder, assert_contains, finish};

const ORDER: &str = r#"{"orderId":"A-1","amount":2.5,"items":["fig"]}"#;
const NO_AMOUNT: &str = r#"{"orderId":"A-1","items":["fig"]}"#;

#[test]
fn each_sample_contract_takes_an_order_and_refuses_a_damaged_one() {
    let amount = 2.5_f64.to_le_bytes();
    let orders = [
        ("json-schema", "order.json", ORDER.as_bytes().to_vec()),
        ("avro", "order.avsc", [&b"\x06A-1"[..], &amount, b"\x02\x06fig\0"].concat()),
        ("protobuf", "order.proto", [&b"\x0a\x03A-1\x11"[..], &amount, b"\x1a\x03fig"].concat()),
    ];
    let folder = Folder::new();
    for (format, schema, order) in orders {
        folder.write("good", &order);
        folder.write("cut", &order[..order.len() - 2]);
        let outcome = folder.run(&format!("validate --type {format} --schema {schema} good cut"));
        assert_eq!(outcome.code, 1);
        assert!(outcome.stdout.starts_with("cut: ") && outcome.stdout.ends_with("\n1 valid, 1 invalid\n"));

        let with_rule = |rule| folder.run(&format!("validate --schema {schema} --rule {rule} good")).code;
        assert_eq!(with_rule("this.amount>2&&this.orderId=='A-1'&&this.items==['fig']"), 0, "{format}");
        assert_eq!(with_rule("this.amount>3"), 1, "{format}");
    }
}

#[test]
fn json_output_has_an_object_for_each_line_of_a_windows_file() {
    let input = format!("\u{feff}{ORDER}\r\n \r\n{NO_AMOUNT}\r\n{ORDER}");
    let outcome = Folder::new().pipe(&input, "validate --schema order.json --lines --output json");
    let verdicts: Vec<Value> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    let valid = |line| json!({"file": "stdin", "line": line, "valid": true, "reason": null, "path": null, "message": null});
    assert_eq!((outcome.code, verdicts.len()), (1, 3));
    assert_eq!((&verdicts[0], &verdicts[2]), (&valid(1), &valid(4)));
    assert_eq!((&verdicts[1]["line"], &verdicts[1]["reason"]), (&json!(3), &json!("missing_field")));
    assert_contains(&verdicts[1].to_string(), "amount");
}

#[test]
fn lines_that_cross_the_read_buffer_keep_their_bytes_and_numbers() {
    let long = ORDER.replace("fig", &"x".repeat(600_000));
    let many = format!("{ORDER}\n").repeat(7000);
    let folder = Folder::new();
    folder.write("orders", format!("{many}{long}\n{many}{NO_AMOUNT}\n"));
    let stdout = folder.run("validate --schema order.json --lines orders").stdout;
    assert!(
        stdout.starts_with("orders:14002: ") && stdout.ends_with("\n14001 valid, 1 invalid\n"),
        "{stdout}"
    );
}

#[test]
fn verdicts_come_as_lines_arrive_and_a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    let mut child = folder.spawn("validate --schema order.json --lines -");
    let mut input = child.stdin.take().unwrap();
    writeln!(input, "{NO_AMOUNT}").unwrap();
    let mut first = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut first).unwrap();
    assert_contains(&first, "stdin:1: ");
    while writeln!(input, "{NO_AMOUNT}").is_ok() {}
    let outcome = finish(child);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (1, ""));
}

#[test]
fn strict_refuses_an_undeclared_field() {
    let folder = Folder::new();
    let schema = include_str!("../../config/contracts/order.avsc");
    folder.write("topic.json", json!({"type": "JSON", "schema": schema, "properties": {}}).to_string());
    let order = ORDER.replace('{', r#"{"extra":1,"#);
    assert_eq!(folder.pipe(&order, "validate --schema topic.json").code, 0);
    assert_eq!(folder.pipe(&order, "validate --schema topic.json --strict").code, 1);
}

#[test]
fn imports_are_found_on_disk() {
    let folder = Folder::new();
    folder.write("api/shop/money.proto", "syntax = 'proto3'; message Money { int32 cents = 1; }");
    let cart = "syntax = 'proto3'; import 'shop/money.proto'; message A {} message Cart { Money total = 1; }";
    folder.write("api/shop/cart.proto", cart);
    let call = "validate --schema api/shop/cart.proto --message Cart --rule this.total.cents==7";
    assert_eq!(folder.pipe("\x0a\x02\x08\x07", call).code, 0);

    folder.write("json/list.json", r#"{"$ref": "parts/items.json"}"#);
    folder.write("json/parts/items.json", r#"{"items": {"$ref": "../../order.json"}}"#);
    assert_eq!(folder.pipe(&format!("[{ORDER}]"), "validate --schema json/list.json").code, 0);
    assert_eq!(folder.pipe(&format!("[{NO_AMOUNT}]"), "validate --schema json/list.json").code, 1);

    folder.write("Size.avsc", r#"{"type": "enum", "name": "shop.Size", "symbols": ["S", "L"]}"#);
    folder.write("sizes.avsc", r#"{"type": "array", "items": "shop.Size"}"#);
    assert_eq!(folder.pipe("\x02\x02\0", "validate --schema sizes.avsc --rule this==['L']").code, 0);
}

#[test]
fn an_unusable_call_exits_with_2_and_names_the_cause() {
    let folder = Folder::new();
    folder.write("api/cart.proto", "syntax = 'proto3';\nimport 'money.proto';\nmessage Cart {}");
    folder.write("api/money.proto", "syntax = 'proto3';\n\nmessage Money { int32 cents }");
    folder.write("lost.proto", "syntax = 'proto3';\nimport 'nowhere.proto';\nmessage Cart {}");
    folder.write("comma.json", "{\"type\": \"object\",\n}");
    folder.write("vague.json", r#"{"type": "string"}"#);
    for (arguments, cause) in [
        ("--schema api/cart.proto", "api/money.proto:3: "),
        ("--schema lost.proto", "nowhere.proto"),
        ("--schema absent.avsc", "cannot read absent.avsc"),
        ("--schema vague.json", "give --type"),
        ("--schema comma.json", "trailing comma at line 2"),
        ("--schema order.json absent", "cannot read absent"),
        ("--schema order.json --message Order", "only to --type protobuf"),
        ("--schema order.proto --message Cart", "Cart"),
        ("--schema order.json --rule amount>0", "this.amount"),
    ] {
        let outcome = folder.run(&format!("validate {arguments}"));
        assert_eq!(outcome.code, 2, "{arguments}");
        assert_contains(&outcome.stderr, cause);
    }
}
