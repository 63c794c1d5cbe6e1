//! Messages of a Protobuf type.

use prost_reflect::{Cardinality, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};

use super::Dice;

pub fn message(descriptor: &MessageDescriptor, dice: &mut Dice) -> Option<DynamicMessage> {
    let mut message = DynamicMessage::new(descriptor.clone());
    let chosen: Vec<_> = descriptor.oneofs().filter_map(|oneof| dice.rng.choice(oneof.fields())).collect();
    for field in descriptor.fields() {
        let wanted = match field.containing_oneof() {
            Some(_) => chosen.contains(&field) && dice.present(),
            None => field.cardinality() == Cardinality::Required || !dice.is_sparing(),
        };
        if wanted {
            message.try_set_field(&field, dice.nested(|dice| value(&field, dice))?).ok()?;
        }
    }
    Some(message)
}

fn value(field: &FieldDescriptor, dice: &mut Dice) -> Option<Value> {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let (key, value) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
            let length = dice.entries();
            let entries = dice
                .array(length, |dice, _| Some((single(&key, dice)?.into_map_key()?, single(&value, dice)?)));
            Some(Value::Map(entries?.into_iter().collect()))
        }
        kind if field.is_list() => {
            let length = dice.array_length();
            dice.array(length, |dice, _| dice.nested(|dice| single(&kind, dice))).map(Value::List)
        }
        kind => single(&kind, dice),
    }
}

fn single(kind: &Kind, dice: &mut Dice) -> Option<Value> {
    Some(match kind {
        Kind::Double => Value::F64(dice.price()),
        Kind::Float => Value::F32(dice.price() as f32),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(dice.number(14) as i32),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(dice.number(14) as u32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(dice.number(40)),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(dice.number(40) as u64),
        Kind::Bool => Value::Bool(dice.rng.bool()),
        Kind::String => Value::String(dice.word(Dice::WORD)),
        Kind::Bytes => Value::Bytes(dice.word(Dice::WORD).into()),
        Kind::Enum(descriptor) => Value::EnumNumber(dice.rng.choice(descriptor.values())?.number()),
        Kind::Message(descriptor) => Value::Message(message(descriptor, dice)?),
    })
}
