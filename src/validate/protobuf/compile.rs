//! Turns descriptors into tables.

use std::collections::HashMap;

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::Label;
use prost_reflect::{Kind, MessageDescriptor};

use super::Action::{self, Bytes, Fixed32, Fixed64, Group, Refuse, Varint};
use super::{Field, Message, NOT_REQUIRED, OPAQUE, ProtobufValidator, ROOT, Slot};
use crate::schema::protobuf::is_opaque;
use crate::validate::Strictness;

pub(super) static INVALID: Slot = Slot { actions: [Refuse; 8], child: OPAQUE, rank: NOT_REQUIRED };
const UNKNOWN: Slot =
    Slot { actions: [Varint, Fixed64, Bytes, Group, Refuse, Fixed32, Refuse, Refuse], ..INVALID };
const LENGTH_DELIMITED: usize = 2;

pub(super) fn compile(root: &MessageDescriptor, strictness: Strictness) -> ProtobufValidator {
    let mut compiler = Compiler { found: Vec::new(), ids: HashMap::new() };
    compiler.id_of(root);
    let mut messages = vec![table(Vec::new(), UNKNOWN, Vec::new())];
    while let Some(next) = compiler.found.get(messages.len() - ROOT as usize).cloned() {
        let closed = strictness == Strictness::Strict && !is_opaque(&next);
        messages.push(compiler.message(&next, if closed { INVALID } else { UNKNOWN }));
    }
    ProtobufValidator { has_required: messages.iter().any(|message| !message.required.is_empty()), messages }
}

struct Compiler {
    found: Vec<MessageDescriptor>,
    /// Each message's place in the tables, and whether it has a required field.
    ids: HashMap<String, (u32, bool)>,
}

/// What a field and an extension have in common.
struct Declared {
    proto: FieldDescriptorProto,
    kind: Kind,
    is_group: bool,
}

impl Compiler {
    fn id_of(&mut self, message: &MessageDescriptor) -> (u32, bool) {
        *self.ids.entry(message.full_name().into()).or_insert_with(|| {
            self.found.push(message.clone());
            (ROOT + self.found.len() as u32 - 1, message.fields().any(|field| field.is_required()))
        })
    }

    fn message(&mut self, message: &MessageDescriptor, unknown: Slot) -> Message {
        let mut required = Vec::new();
        let mut fields = Vec::new();
        for Declared { proto, kind, is_group } in declared(message) {
            let (number, repeated) = (proto.number() as u32, proto.label() == Label::Repeated);
            let (child, needs_fields) = kind.as_message().map_or((OPAQUE, false), |child| self.id_of(child));
            let mut slot = Slot { actions: actions(&kind, is_group, repeated), child, rank: NOT_REQUIRED };
            // A map's absent value reads as an empty message.
            if proto.label() == Label::Required || (message.is_map_entry() && needs_fields) {
                slot.rank = required.len() as u32;
                required.push(number);
            }
            let oneof = proto.oneof_index.map(|index| index as u32);
            let kind = if is_group { "a group" } else { kind_name(&kind) };
            fields.push((Field { number, name: proto.name().into(), kind, repeated, oneof }, slot));
        }
        table(fields, unknown, required)
    }
}

/// In order of number.
fn declared(message: &MessageDescriptor) -> Vec<Declared> {
    let declare =
        |proto: &FieldDescriptorProto, kind, is_group| Declared { proto: proto.clone(), kind, is_group };
    let fields = message.fields().map(|it| declare(it.field_descriptor_proto(), it.kind(), it.is_group()));
    let extensions =
        message.extensions().map(|it| declare(it.field_descriptor_proto(), it.kind(), it.is_group()));
    let mut all: Vec<_> = fields.chain(extensions).collect();
    all.sort_by_key(|field| field.proto.number() as u32);
    all.dedup_by_key(|field| field.proto.number());
    all
}

fn table(fields: Vec<(Field, Slot)>, unknown: Slot, required: Vec<u32>) -> Message {
    // Gaps cost memory, which must stay in proportion to the definition.
    let dense_limit = 16 + 8 * fields.len() as u32;
    let split = fields.partition_point(|(field, _)| field.number < dense_limit);
    let (low, high) = fields.split_at(split);
    let mut dense = vec![unknown; low.last().map_or(0, |(field, _)| field.number as usize) + 1];
    for (field, slot) in low {
        dense[field.number as usize] = *slot;
    }
    dense[0] = INVALID;
    Message {
        dense: dense.into(),
        sparse: high.iter().map(|(field, slot)| (field.number, *slot)).collect(),
        unknown,
        required: required.into(),
        fields: fields.into_iter().map(|(field, _)| field).collect(),
    }
}

fn actions(kind: &Kind, is_group: bool, repeated: bool) -> [Action; 8] {
    let (wire_type, action, packed) = match kind {
        Kind::Message(_) if is_group => (3, Group, Refuse),
        Kind::Message(_) => (LENGTH_DELIMITED, Action::Message, Refuse),
        Kind::String => (LENGTH_DELIMITED, Action::Text, Refuse),
        Kind::Bytes => (LENGTH_DELIMITED, Bytes, Refuse),
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => (1, Fixed64, Action::Packed64),
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => (5, Fixed32, Action::Packed32),
        _ => (0, Varint, Action::PackedVarints),
    };
    let mut actions = [Refuse; 8];
    // Parsers take either form, whichever the definition asks for.
    if repeated {
        actions[LENGTH_DELIMITED] = packed;
    }
    actions[wire_type] = action;
    actions
}

fn kind_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Double => "a double",
        Kind::Float => "a float",
        Kind::Int32 => "an int32",
        Kind::Int64 => "an int64",
        Kind::Uint32 => "a uint32",
        Kind::Uint64 => "a uint64",
        Kind::Sint32 => "an sint32",
        Kind::Sint64 => "an sint64",
        Kind::Fixed32 => "a fixed32",
        Kind::Fixed64 => "a fixed64",
        Kind::Sfixed32 => "an sfixed32",
        Kind::Sfixed64 => "an sfixed64",
        Kind::Bool => "a bool",
        Kind::String => "a string",
        Kind::Bytes => "bytes",
        Kind::Enum(_) => "an enum",
        Kind::Message(message) if message.is_map_entry() => "a map entry",
        Kind::Message(_) => "a message",
    }
}
