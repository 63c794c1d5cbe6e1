use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use schemagate::schema::avro::{AvroSchema, Kind, Logical};
use schemagate::schema::{Format, Source, protobuf};
use schemagate::validate::Reason::*;
use schemagate::validate::Strictness;
use serde_json::{Value, json};

use crate::support::{avro, compile, fails, passes, proto, record, source, unusable};

fn avro_source(schema: Value) -> Source {
    source(Format::Avro, schema.to_string())
}

fn importing(format: Format, root: &str, imports: &[(&str, &str)]) -> Source {
    let imports = imports.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    Source { imports, ..source(format, root) }
}

fn files_of(source: &Source) -> Vec<FileDescriptorProto> {
    protobuf::parse(source).unwrap().parent_pool().file_descriptor_protos().cloned().collect()
}

#[test]
fn a_loose_avro_definition_is_kept_as_written() {
    let written = json!({"type": "record", "name": "Outer$Row", "namespace": "eu-1", "aliases": ["Old"], "fields": [
        {"name": "größe", "type": {"type": "int", "java-class": "java.lang.Character"}, "default": "none"},
        {"name": "day", "type": {"type": {"type": "int", "logicalType": "date"}}, "aliases": ["date"]},
        {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["a-b", "a_b"], "default": 3}},
    ]});
    let schema = AvroSchema::parse(&avro_source(written)).unwrap();
    let Kind::Record { name, fields } = &schema.types[schema.root].kind else { panic!("not a record") };
    assert_eq!((name.full.as_str(), &name.aliases[..]), ("eu-1.Outer$Row", &["eu-1.Old".to_owned()][..]));
    assert_eq!((fields[0].name.as_str(), &fields[0].default), ("größe", &Some(json!("none"))));
    assert_eq!(schema.types[fields[0].type_id].java_class.as_deref(), Some("java.lang.Character"));
    assert_eq!(schema.types[fields[1].type_id].logical, Some(Logical::Date));
    assert_eq!(schema.types[fields[2].type_id].kind.name().unwrap().full, "eu-1.Kind");
}

#[test]
fn an_avro_type_may_be_defined_again_only_in_the_same_way() {
    let spot = |kind| record("Spot", &[("x", json!(["null", kind]))]);
    passes(&avro(record("Trip", &[("from", spot("int")), ("to", spot("int"))])), "00 0202");
    let differing = record("Trip", &[("from", spot("int")), ("to", spot("long"))]);
    unusable(&avro_source(differing), "field `to`: the type `Spot` has two different definitions");
}

#[test]
fn avro_imports_supply_named_types_in_any_order() {
    let a = record("shop.A", &[("b", json!("B"))]).to_string();
    let b = record("shop.B", &[("on", json!("boolean"))]).to_string();
    let whole = importing(Format::Avro, r#""shop.A""#, &[("a", &a), ("b", &b)]);
    fails(&compile(&whole, Strictness::Lenient), "02", OutOfRange, "b.on");
    let error = unusable(&importing(Format::Avro, r#""shop.A""#, &[("a", &a)]), "`shop.B` is not defined");
    assert_eq!(error.missing_import.as_deref(), Some("shop.B"));
}

#[test]
fn a_broken_avro_definition_says_why() {
    for (written, cause) in [
        (json!(["int", {"type": "int", "logicalType": "date"}]), "the same type twice"),
        (json!(["int", ["null"]]), "another union"),
        (record("R", &[("a", json!("int")), ("a", json!("int"))]), "Duplicate field name a"),
        (record("R", &[("a", json!(7))]), "field `a`: a type must be"),
        (json!({"type": "record", "name": "R"}), "`fields`"),
        (json!({"type": "enum", "symbols": []}), "has no `name`"),
        (json!({"type": "fixed", "name": "F", "size": -1}), "size"),
        (json!({"type": "array"}), "`items`"),
    ] {
        unusable(&avro_source(written), cause);
    }
    assert_eq!(unusable(&source(Format::Avro, "[\n\"int\",\n]"), "trailing comma").line, Some(3));
}

#[test]
fn a_byte_order_mark_names_the_encoding() {
    let utf_16: Vec<u8> = "\u{feff}\"boolean\"\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    passes(&compile(&source(Format::Avro, utf_16), Strictness::Lenient), "01");
    fails(&proto("\u{feff}message A {\r\n optional bool b = 1;\r\n}\r\n"), "0a00", WrongType, "b");
    unusable(&source(Format::Protobuf, b"// caf\xe9\nmessage A {}"), "not valid UTF-8");
}

#[test]
fn protobuf_errors_give_the_file_and_line() {
    let with =
        |import| importing(Format::Protobuf, "import 'a/b.proto';\nmessage A {}", &[("a/b.proto", import)]);
    for (import, cause, missing) in [
        ("\nmessage B { optional int32 x = 1 }", "expected ';'", None),
        ("\nmessage B { optional Absent x = 1; }", "'Absent' is not defined", None),
        ("\nimport 'c.proto';", "`c.proto` is missing", Some("c.proto")),
        ("\nedition = '2023';", "editions are not supported", None),
    ] {
        let error = unusable(&with(import), cause);
        let place = (error.file.as_deref(), error.line, error.missing_import.as_deref());
        assert_eq!(place, (Some("a/b.proto"), Some(2), missing));
    }
    unusable(&with("import public 'root';"), "cycle");
}

#[test]
fn a_message_is_found_by_any_name_that_is_unambiguous() {
    let text = "package p; message A { message In {} message Twin {} } message B { message Twin {} }";
    let named = |name: &str| Source { message: Some(name.into()), ..source(Format::Protobuf, text) };
    for (name, full) in [("", "p.A"), ("B", "p.B"), (".p.B", "p.B"), ("In", "p.A.In"), ("B.Twin", "p.B.Twin")]
    {
        assert_eq!(protobuf::parse(&named(name)).unwrap().full_name(), full);
    }
    unusable(&named("Twin"), "[p.A.Twin, p.B.Twin]");
    unusable(&named("C"), "no message `C`; the choices include [p.A, p.B]");
}

#[test]
fn a_descriptor_sets_root_is_the_file_that_no_other_imports() {
    let text =
        "import 'google/protobuf/duration.proto'; message A { optional google.protobuf.Duration d = 1; }";
    let files = files_of(&source(Format::Protobuf, text));
    for file in [files.iter().rev().cloned().collect(), [&files[..], &files].concat(), files[..1].into()] {
        let set = Source::new(Format::Protobuf, "set.pb", FileDescriptorSet { file }.encode_to_vec());
        fails(&compile(&set, Strictness::Lenient), "0a020a00", WrongType, "d.seconds");
    }
}

#[test]
fn a_map_entry_without_its_value_is_refused() {
    let mut file = files_of(&source(Format::Protobuf, "message A { map<int32, int32> m = 1; }")).remove(0);
    file.message_type[0].nested_type[0].field.pop();
    unusable(&source(Format::Protobuf, file.encode_to_vec()), "one key and one value");
}

#[test]
fn only_public_imports_are_passed_on() {
    let root = "import 'a'; message R { optional C c = 1; }";
    let with = |b| {
        importing(Format::Protobuf, root, &[("a", "import public 'b';"), ("b", b), ("c", "message C {}")])
    };
    passes(&compile(&with("import public 'c';"), Strictness::Lenient), "0a00");
    unusable(&with("import 'c';"), "'C' is not defined");
}

#[test]
fn proto2_fields_may_share_a_json_name() {
    fails(&proto("message A { optional int32 a_b = 1; optional int32 aB = 2; }"), "1200", WrongType, "aB");
}
