use fastrand::Rng;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value};
use schemagate::schema::{Format, Source, protobuf};
use schemagate::validate::protobuf::ProtobufValidator;
use schemagate::validate::{Reason, Strictness, Violation};

use super::{count, number, text, varint};

const MESSAGES: u8 = 3;
const TYPES: [&str; 16] = [
    "double", "float", "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64",
    "sfixed32", "sfixed64", "bool", "string", "bytes", "Choice",
];

pub struct Case {
    pub text: String,
    root: MessageDescriptor,
    lenient: ProtobufValidator,
    strict: ProtobufValidator,
}

impl Case {
    pub fn generate(rng: &mut Rng) -> Self {
        let text = definition(rng);
        let root = protobuf::parse(&Source::new(Format::Protobuf, "generated", text.as_str())).unwrap();
        let compile = |strictness| ProtobufValidator::new(&root, strictness);
        Self { lenient: compile(Strictness::Lenient), strict: compile(Strictness::Strict), text, root }
    }

    pub fn descriptor_set(&self) -> Vec<u8> {
        self.root.parent_pool().encode_to_vec()
    }

    /// Well-formed, but fields repeat, are unknown or are left out, required ones too.
    pub fn well_formed_payload(&self, rng: &mut Rng) -> Vec<u8> {
        message(&self.root, 4, rng)
    }

    /// Our verdict. Panics if prost-reflect's differs for a cause other than its known leniencies.
    pub fn compare(&self, payload: &[u8]) -> Result<(), Violation> {
        let (ours, strict) = (self.lenient.check(payload), self.strict.check(payload));
        let theirs = DynamicMessage::decode(self.root.clone(), payload);
        let complete = |message: &DynamicMessage| {
            message.descriptor().fields().all(|field| !field.is_required() || message.has_field(&field))
        };
        let declared = |message: &DynamicMessage| message.unknown_fields().next().is_none();
        let agree = match (&ours, &theirs) {
            (Ok(()), Ok(message)) => {
                let strict_agrees = match &strict {
                    Ok(()) => everywhere(message, &declared),
                    Err(violation) => violation.reason == Reason::UnknownField,
                };
                strict_agrees && everywhere(message, &complete)
            }
            (Ok(()), Err(error)) => error.to_string().contains("recursion limit"),
            // It keeps only the last entry of a key, and ignores a map field's wire type.
            (Err(violation), Ok(message)) => match violation.reason {
                Reason::MissingField => !everywhere(message, &complete) || violation.path.contains("map"),
                Reason::Malformed => violation.message.contains("not open") && self.text.contains("map<"),
                _ => violation.reason == Reason::WrongType && violation.message.contains("a map entry"),
            },
            (Err(_), Err(_)) => strict.is_err(),
        };
        assert!(
            agree,
            "{}\n{payload:02x?}\nours: {ours:?}, {strict:?}\ntheirs: {:?}",
            self.text,
            theirs.map(|it| it.to_string())
        );
        ours
    }
}

fn everywhere(message: &DynamicMessage, holds: &dyn Fn(&DynamicMessage) -> bool) -> bool {
    let inner = |value: &Value| value.as_message().is_none_or(|inner| everywhere(inner, holds));
    holds(message)
        && message.fields().all(|(_, value)| match value {
            Value::List(items) => items.iter().all(inner),
            Value::Map(entries) => entries.values().all(inner),
            value => inner(value),
        })
}

fn definition(rng: &mut Rng) -> String {
    let proto2 = rng.bool();
    let mut text =
        format!("syntax = 'proto{}';\nenum Choice {{ A = 0; B = 5; }}\n", if proto2 { 2 } else { 3 });
    for id in 0..MESSAGES {
        text += &format!("message M{id} {{\n");
        let mut n = 0;
        for _ in 0..rng.u8(1..8) {
            n += [2, 2, 2, 9, 1500, 1 << 24][rng.usize(..6)];
            let (kind, other, m) = (any_type(rng), any_type(rng), n + 1);
            text += &match rng.u8(..10) {
                0 => format!("map<{}, {kind}> map{n} = {n};", ["string", "int64", "bool"][rng.usize(..3)]),
                1 => format!("oneof o{n} {{ {kind} f{n} = {n}; {other} f{m} = {m}; }}"),
                2 if proto2 => {
                    format!("optional group G{n} = {n} {{ required {kind} a = 1; repeated {other} b = 2; }}")
                }
                3 | 4 if proto2 => format!("required {} f{n} = {n};", TYPES[rng.usize(..TYPES.len())]),
                5 | 6 => format!("repeated {kind} f{n} = {n};"),
                _ => format!("optional {kind} f{n} = {n};"),
            };
        }
        text += "\n}\n";
    }
    text
}

fn any_type(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0..3 => format!("M{}", rng.u8(..MESSAGES)),
        3 => "string".into(),
        _ => TYPES[rng.usize(..TYPES.len())].into(),
    }
}

fn message(descriptor: &MessageDescriptor, fuel: u32, rng: &mut Rng) -> Vec<u8> {
    let mut fields = Vec::new();
    for field in descriptor.fields().filter(|field| fuel > 0 || field.kind().as_message().is_none()) {
        let times = if field.is_required() { (rng.u8(..12) > 0).into() } else { rng.u8(..3) };
        fields.extend((0..times).map(|_| occurrence(&field, fuel.saturating_sub(1), rng)));
    }
    if rng.u8(..8) == 0 {
        // Field 1000, which no definition has: a varint, bytes, and a group that holds a fixed32.
        let unknown: [&[u8]; 3] = [b"\xc0\x3e\x07", b"\xc2\x3e\x01\xff", b"\xc3\x3e\x0dabcd\xc4\x3e"];
        fields.push(unknown[rng.usize(..3)].into());
    }
    if rng.bool() {
        rng.shuffle(&mut fields);
    }
    fields.concat()
}

fn occurrence(field: &FieldDescriptor, fuel: u32, rng: &mut Rng) -> Vec<u8> {
    let (mut wire_type, mut body) = value(&field.kind(), fuel, rng);
    let tag = u64::from(field.number()) << 3;
    if field.is_group() {
        wire_type = 3;
        varint(tag | 4, &mut body);
    } else if field.is_list() && wire_type != 2 && rng.bool() {
        wire_type = 2;
        body = (0..count(rng)).flat_map(|_| value(&field.kind(), fuel, rng).1).collect();
    }
    let mut out = Vec::new();
    varint(tag | wire_type, &mut out);
    if wire_type == 2 {
        varint(body.len() as u64, &mut out);
    }
    [out, body].concat()
}

fn value(kind: &Kind, fuel: u32, rng: &mut Rng) -> (u64, Vec<u8>) {
    match kind {
        Kind::Message(inner) => (2, message(inner, fuel, rng)),
        Kind::String => (2, text(rng).into()),
        Kind::Bytes => (2, vec![rng.u8(..); count(rng)]),
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => (1, rng.u64(..).to_le_bytes().into()),
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => (5, rng.u32(..).to_le_bytes().into()),
        _ => {
            let mut out = Vec::new();
            varint(number(rng) as u64, &mut out);
            (0, out)
        }
    }
}
