//! Protobuf, read as a consumer's parser reads it: the last value of a field counts, the pieces of a message
//! are merged, and a later member of a oneof clears an earlier one.

mod table;

use cel::common::types::{CelInt, CelList, CelMap, CelMapKey};
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use prost_reflect::MessageDescriptor;
use prost_reflect::prost_types::field_descriptor_proto::Type;
use smallvec::SmallVec;

use super::{Allowance, Decoded, Unreadable};
use crate::policy::rules::need::{Need, WHOLE};
use crate::policy::rules::value::{self, Entries, Presence, Record, SECOND, Value};
use crate::wire::Reader;
use table::{Field, Meaning, Message, Table, symbol, unsigned};

#[derive(Debug)]
pub struct Decoder(Table);

impl Decoder {
    pub fn new(root: &MessageDescriptor) -> Self {
        Self(Table::new(root))
    }

    pub fn decode<'a>(&'a self, payload: &'a [u8], need: &'a Need) -> Decoded<'a> {
        let whole = Piece { number: 0, order: 0, bytes: payload };
        Decoding { table: &self.0, allowance: Allowance::default() }.message(self.0.root, &[whole], need)
    }
}

/// One occurrence of a field, without its tag and its length.
#[derive(Clone, Copy)]
struct Piece<'a> {
    number: u32,
    order: usize,
    bytes: &'a [u8],
}

/// A message's pieces, by number and then by order.
#[derive(Default)]
struct Pieces<'a>(SmallVec<[Piece<'a>; 4]>);

impl<'a> Pieces<'a> {
    fn of(message: &[Piece<'a>], is_wanted: impl Fn(u32) -> bool) -> Result<Self, Unreadable> {
        let mut pieces = Self::default();
        for &Piece { bytes: mut rest, .. } in message {
            while !rest.is_empty() {
                let (number, wire_type) = decode_key(&mut rest).map_err(|_| Unreadable::Malformed)?;
                let Some(bytes) = take_value(number, wire_type, &mut rest)? else { break };
                if is_wanted(number) {
                    pieces.0.push(Piece { number, order: pieces.0.len(), bytes });
                }
            }
        }
        pieces.0.sort_unstable_by_key(|piece| (piece.number, piece.order));
        Ok(pieces)
    }

    fn numbered(&self, number: u32) -> &[Piece<'a>] {
        let from = &self.0[self.0.partition_point(|piece| piece.number < number)..];
        &from[..from.partition_point(|piece| piece.number == number)]
    }

    fn of_field(&self, field: &Field) -> &[Piece<'a>] {
        let own = self.numbered(field.number);
        let rivals = field.oneof.iter().filter(|&&number| !own.is_empty() && number != field.number);
        let cleared = rivals.filter_map(|&number| Some(self.numbered(number).last()?.order)).max();
        &own[own.partition_point(|piece| Some(piece.order) < cleared)..]
    }
}

/// A group's bytes keep its end tag, which has no value.
#[inline]
fn take_value<'a>(
    number: u32,
    wire_type: WireType,
    rest: &mut &'a [u8],
) -> Result<Option<&'a [u8]>, Unreadable> {
    let mut reader = Reader::new(rest);
    let length = match wire_type {
        WireType::EndGroup => return Ok(None),
        WireType::LengthDelimited => usize::try_from(reader.varint()?).unwrap_or(usize::MAX),
        _ => {
            let mut after = *rest;
            skip_field(wire_type, number, &mut after, DecodeContext::default())
                .map_err(|_| Unreadable::Malformed)?;
            rest.len() - after.len()
        }
    };
    let bytes = reader.take(length)?;
    *rest = reader.rest();
    Ok(Some(bytes))
}

struct Decoding<'a> {
    table: &'a Table,
    allowance: Allowance,
}

impl<'a> Decoding<'a> {
    fn message(&self, index: usize, bytes: &[Piece<'a>], need: &'a Need) -> Decoded<'a> {
        let message = &self.table.messages[index];
        self.allowance.nested(|| match message.meaning {
            Meaning::Record => self.record(message, bytes, need),
            Meaning::Timestamp | Meaning::Duration if !need.fields.is_empty() => {
                self.record(message, bytes, need)
            }
            _ => self.well_known(message, &Pieces::of(bytes, |_| true)?, need),
        })
    }

    fn record(&self, message: &'a Message, bytes: &[Piece<'a>], need: &'a Need) -> Decoded<'a> {
        let mut wanted = SmallVec::<[(&str, &Field, &Need); 4]>::new();
        for (name, need) in &need.fields {
            wanted.extend(
                message.by_name.get(name).map(|&index| (name.as_str(), &message.fields[index], need)),
            );
        }
        let pieces = match need.every() {
            Some(every) => {
                let others =
                    message.fields.iter().filter(|it| need.fields.iter().all(|(name, _)| *name != it.name));
                wanted.extend(others.map(|field| (field.name.as_str(), field, every)));
                Pieces::of(bytes, |_| true)?
            }
            None => Pieces::of(bytes, |number| {
                wanted.iter().any(|(_, field, _)| field.number == number || field.oneof.contains(&number))
            })?,
        };
        let mut record = Record::default();
        for (name, field, need) in wanted {
            let pieces = pieces.of_field(field);
            let value = self.field(field, pieces, need)?;
            let presence = presence(field, pieces, &value);
            record.add_as(name, value, presence);
        }
        Ok(Box::new(record))
    }

    fn well_known(&self, message: &'a Message, pieces: &Pieces<'a>, need: &'a Need) -> Decoded<'a> {
        let read = |field: &'a Field, need| self.field(field, pieces.of_field(field), need);
        let nanos = || {
            let [seconds, nanos] = [0, 1].map(|index| {
                let number = read(&message.fields[index], &WHOLE)?;
                number.downcast_ref::<CelInt>().map(|it| i128::from(*it.inner())).ok_or(Unreadable::Malformed)
            });
            Ok(seconds? * SECOND + nanos?)
        };
        match message.meaning {
            Meaning::Timestamp => nanos().map(value::timestamp),
            Meaning::Duration => nanos().map(value::duration),
            Meaning::Wrapper => read(&message.fields[0], need),
            _ => (message.fields.iter())
                .find(|field| field.kind != Type::Enum && !pieces.of_field(field).is_empty())
                .map_or(Ok(value::null()), |field| read(field, need)),
        }
    }

    fn field(&self, field: &'a Field, pieces: &[Piece<'a>], need: &'a Need) -> Decoded<'a> {
        self.allowance.count()?;
        match pieces.last() {
            _ if field.is_map => self.map(&self.table.messages[field.target], pieces, need),
            _ if field.is_list => self.list(field, pieces, need),
            // A message that is not set is null, but its fields read as their defaults.
            None if field.kind != Type::Message || need.fields.is_empty() => {
                Ok(field.default.clone_as_boxed())
            }
            Some(last) if field.kind != Type::Message => self.scalar(field, &mut Reader::new(last.bytes)),
            _ => self.message(field.target, pieces, need),
        }
    }

    fn list(&self, field: &'a Field, pieces: &[Piece<'a>], need: &'a Need) -> Decoded<'a> {
        let need = need.every().filter(|need| !need.is_empty());
        let mut items = Vec::with_capacity(pieces.len());
        for piece in pieces {
            let reader = &mut Reader::new(piece.bytes);
            let mut is_owed = matches!(field.kind, Type::Message | Type::String | Type::Bytes);
            while is_owed || !reader.is_empty() {
                self.allowance.count()?;
                items.push(match need {
                    None if is_owed => value::null(),
                    Some(need) if field.kind == Type::Message => {
                        self.message(field.target, &[*piece], need)?
                    }
                    _ => self.scalar(field, reader)?,
                });
                // Numbers may be packed. Anything else is one item, even with no bytes.
                if std::mem::take(&mut is_owed) {
                    break;
                }
            }
        }
        Ok(Box::new(CelList::from(items)))
    }

    fn map(&self, entry: &'a Message, pieces: &[Piece<'a>], need: &'a Need) -> Decoded<'a> {
        let [key_field, value_field] = &entry.fields[..] else { return Err(Unreadable::Malformed) };
        let mut entries = Entries::new();
        for piece in pieces {
            let parts = Pieces::of(&[*piece], |_| true)?;
            let key = self.field(key_field, parts.of_field(key_field), &WHOLE)?;
            let key = CelMapKey::try_from(key).map_err(|_| Unreadable::Malformed)?;
            let need = if let CelMapKey::String(name) = &key { need.member(name) } else { need.every() };
            let Some(need) = need else { continue };
            let value = match value_field.kind {
                Type::Message => self.message(value_field.target, parts.of_field(value_field), need)?,
                _ => self.field(value_field, parts.of_field(value_field), need)?,
            };
            entries.insert(key, value);
        }
        Ok(Box::new(CelMap::from(entries)))
    }

    fn scalar(&self, field: &Field, reader: &mut Reader<'a>) -> Decoded<'a> {
        Ok(match field.kind {
            Type::Double => value::double(f64::from_le_bytes(reader.array()?)),
            Type::Float => value::float(f32::from_le_bytes(reader.array()?)),
            Type::Int32 => value::int(reader.varint()? as i32),
            Type::Int64 => value::int(reader.varint()? as i64),
            Type::Uint32 => unsigned(reader.varint()? as u32),
            Type::Uint64 => unsigned(reader.varint()?),
            Type::Sint32 => {
                let encoded = reader.varint()? as u32;
                value::int((encoded >> 1) as i32 ^ -((encoded & 1) as i32))
            }
            Type::Sint64 => value::int(reader.zigzag()?),
            Type::Fixed32 => unsigned(u32::from_le_bytes(reader.array()?)),
            Type::Fixed64 => unsigned(u64::from_le_bytes(reader.array()?)),
            Type::Sfixed32 => value::int(i32::from_le_bytes(reader.array()?)),
            Type::Sfixed64 => value::int(i64::from_le_bytes(reader.array()?)),
            Type::Bool => value::boolean(reader.varint()? != 0),
            Type::Enum => symbol(&self.table.enums[field.target], reader.varint()? as i32),
            Type::String => value::text(reader.rest()),
            Type::Bytes | Type::Message | Type::Group => value::bytes(reader.rest()),
        })
    }
}

fn presence(field: &Field, pieces: &[Piece], value: &Value) -> Presence {
    let is_default = match value.as_sizer() {
        _ if field.has_presence => return if pieces.is_empty() { Presence::Unset } else { Presence::Set },
        // A map holds only the entries that rules name.
        _ if field.is_map => pieces.is_empty(),
        Some(list) if field.is_list => *list.size().inner() == 0,
        _ => value.equals(field.default.as_ref()),
    };
    if is_default { Presence::Implicit } else { Presence::Set }
}
