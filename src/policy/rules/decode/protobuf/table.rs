//! Descriptors, laid out for look-ups that take no lock and count no references.

use std::sync::Arc;

use cel::common::types::CelUInt;
use foldhash::HashMap;
use prost_reflect::prost_types::field_descriptor_proto::Type;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor, Value as Reflected};

use crate::policy::rules::value::{self, Symbol, Value};

#[derive(Debug)]
pub struct Table {
    pub messages: Vec<Message>,
    pub enums: Vec<Names>,
    pub root: usize,
}

pub type Names = HashMap<i32, Arc<str>>;

#[derive(Debug)]
pub struct Message {
    pub fields: Vec<Field>,
    /// By the name in the `.proto` file, and by the JSON name.
    pub by_name: HashMap<String, usize>,
    pub meaning: Meaning,
}

/// What CEL makes of the well-known types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Record,
    Timestamp,
    Duration,
    /// It stands for its only field.
    Wrapper,
    /// It stands for the member of its oneof that is set.
    Choice,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub number: u32,
    pub kind: Type,
    /// The index of its message or its enum.
    pub target: usize,
    pub is_list: bool,
    pub is_map: bool,
    pub has_presence: bool,
    /// The numbers of the members of its oneof, with its own.
    pub oneof: Arc<[u32]>,
    pub default: Value<'static>,
}

impl Table {
    pub fn new(root: &MessageDescriptor) -> Self {
        let pool = root.parent_pool();
        let messages = pool.all_messages().map(|message| message.full_name().to_owned()).zip(0..);
        let indexes = messages.chain(pool.all_enums().map(|it| it.full_name().to_owned()).zip(0..)).collect();
        let names = |values: prost_reflect::EnumDescriptor| {
            // Of two names for one number, the first counts.
            values
                .enum_descriptor_proto()
                .value
                .iter()
                .rev()
                .map(|it| (it.number(), it.name().into()))
                .collect()
        };
        let enums: Vec<_> = pool.all_enums().map(names).collect();
        let layout = Layout { indexes, enums: &enums };
        let messages = pool.all_messages().map(|message| layout.message(&message)).collect();
        Self { messages, root: layout.indexes[root.full_name()], enums }
    }
}

pub fn symbol(names: &Names, number: i32) -> Value<'static> {
    Box::new(Symbol { number: i64::from(number).into(), name: names.get(&number).cloned() })
}

pub fn unsigned(number: impl Into<u64>) -> Value<'static> {
    Box::new(CelUInt::from(number.into()))
}

struct Layout<'a> {
    indexes: HashMap<String, usize>,
    enums: &'a [Names],
}

impl Layout<'_> {
    fn message(&self, message: &MessageDescriptor) -> Message {
        let json_names = message.fields().map(|field| field.json_name().to_owned()).zip(0..);
        let by_name = json_names.chain(message.fields().map(|field| field.name().to_owned()).zip(0..));
        let oneofs: Vec<_> = message.oneofs().map(|it| it.fields().map(|it| it.number()).collect()).collect();
        let fields: Vec<_> = message.fields().map(|field| self.field(&field, &oneofs)).collect();
        let meaning = match (message.full_name().strip_prefix("google.protobuf."), fields.len()) {
            (Some("Timestamp"), 2) => Meaning::Timestamp,
            (Some("Duration"), 2) => Meaning::Duration,
            (Some("Value"), _) => Meaning::Choice,
            (Some(name), 1) if name == "Struct" || name.ends_with("Value") => Meaning::Wrapper,
            _ => Meaning::Record,
        };
        Message { fields, by_name: by_name.collect(), meaning }
    }

    fn field(&self, field: &FieldDescriptor, oneofs: &[Arc<[u32]>]) -> Field {
        let written = field.field_descriptor_proto();
        let (kind, target) = match field.kind() {
            Kind::Message(message) => (Type::Message, self.indexes[message.full_name()]),
            Kind::Enum(values) => (Type::Enum, self.indexes[values.full_name()]),
            _ => (written.r#type(), 0),
        };
        Field {
            name: field.name().to_owned(),
            number: field.number(),
            kind,
            target,
            is_list: field.is_list(),
            is_map: field.is_map(),
            has_presence: field.supports_presence(),
            oneof: written
                .oneof_index
                .and_then(|index| oneofs.get(index as usize))
                .cloned()
                .unwrap_or_default(),
            default: self.default(field, target),
        }
    }

    fn default(&self, field: &FieldDescriptor, target: usize) -> Value<'static> {
        match Reflected::default_value_for_field(field) {
            Reflected::Bool(flag) => value::boolean(flag),
            Reflected::I32(number) => value::int(number),
            Reflected::I64(number) => value::int(number),
            Reflected::U32(number) => unsigned(number),
            Reflected::U64(number) => unsigned(number),
            Reflected::F32(number) => value::float(number),
            Reflected::F64(number) => value::double(number),
            Reflected::String(text) => value::string(text),
            Reflected::Bytes(bytes) => value::bytes(bytes.to_vec()),
            Reflected::EnumNumber(number) => symbol(&self.enums[target], number),
            Reflected::Message(_) | Reflected::List(_) | Reflected::Map(_) => value::null(),
        }
    }
}
