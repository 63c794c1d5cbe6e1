//! Decodes the parts of a payload that rules read, and passes over the rest.

mod avro;
mod json;
mod primitive;
mod protobuf;

use std::cell::Cell;

use super::need::Need;
use super::value::{self, Record, Value};
use crate::schema::Definition;
use crate::schema::primitive::Primitive;
use crate::validate::MAX_DEPTH;
use crate::wire::{ReadError, Reader};

/// A decoded value takes some fifty bytes, and an Avro array can claim any number in a few.
const MAX_VALUES: usize = 2_000_000;

#[derive(Debug)]
pub enum Decoder {
    Bytes,
    Primitive(Primitive),
    Avro(avro::Decoder),
    Json(json::Decoder),
    Protobuf(protobuf::Decoder),
    /// With no key, the payload is the value alone.
    KeyValue {
        key: Option<Box<Decoder>>,
        value: Box<Decoder>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the payload does not fit its schema")]
    Malformed,
    #[error("the payload is not JSON")]
    NotJson,
    #[error("it reads values that nest more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it reads more than {MAX_VALUES} values")]
    TooMany,
}

impl From<ReadError> for Unreadable {
    fn from(_: ReadError) -> Self {
        Self::Malformed
    }
}

type Decoded<'a> = Result<Value<'a>, Unreadable>;

impl Decoder {
    pub fn new(definition: Option<&Definition>) -> Self {
        match definition {
            None | Some(Definition::JsonSchema(_)) => Self::Json(json::Decoder::default()),
            Some(Definition::Bytes) => Self::Bytes,
            Some(Definition::Primitive(primitive)) => Self::Primitive(*primitive),
            Some(Definition::Avro(schema)) => Self::Avro(avro::Decoder::new(schema)),
            Some(Definition::AvroJson(schema)) => Self::Json(json::Decoder::new(schema)),
            Some(Definition::Protobuf(message)) => Self::Protobuf(protobuf::Decoder::new(message)),
            Some(Definition::KeyValue(halves)) => Self::KeyValue {
                key: (!halves.separated).then(|| Box::new(Self::new(Some(&halves.key)))),
                value: Box::new(Self::new(Some(&halves.value))),
            },
        }
    }

    pub fn decode<'a>(&'a self, payload: &'a [u8], need: &'a Need) -> Decoded<'a> {
        match self {
            // Bytes have no fields, so a rule that names one takes them for JSON.
            Self::Bytes | Self::Primitive(Primitive::Text(_)) if !need.fields.is_empty() => {
                json::UNTYPED.decode(payload, need)
            }
            Self::Bytes => Ok(value::bytes(payload)),
            Self::Primitive(primitive) => primitive::decode(*primitive, payload),
            Self::Avro(decoder) => decoder.decode(payload, need),
            Self::Json(decoder) => decoder.decode(payload, need),
            Self::Protobuf(decoder) => decoder.decode(payload, need),
            Self::KeyValue { key, value } => {
                let mut reader = Reader::new(payload);
                let mut halves = Record::default();
                for (name, decoder) in [("key", key.as_ref()), ("value", Some(value))] {
                    let Some(decoder) = decoder else { continue };
                    let half = if key.is_some() { reader.nullable()? } else { Some(payload) };
                    if let Some(need) = need.member(name) {
                        halves.add(name, half.map_or(Ok(value::null()), |half| decoder.decode(half, need))?);
                    }
                }
                Ok(Box::new(halves))
            }
        }
    }
}

/// Bounds what one payload is decoded into.
#[derive(Default)]
struct Allowance {
    values: Cell<usize>,
    depth: Cell<usize>,
}

impl Allowance {
    fn count(&self) -> Result<(), Unreadable> {
        self.values.set(self.values.get() + 1);
        if self.values.get() > MAX_VALUES { Err(Unreadable::TooMany) } else { Ok(()) }
    }

    #[inline]
    fn nested<T>(&self, decode: impl FnOnce() -> Result<T, Unreadable>) -> Result<T, Unreadable> {
        let depth = self.depth.get();
        if depth > MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        self.depth.set(depth + 1);
        let decoded = decode();
        self.depth.set(depth);
        decoded
    }
}
