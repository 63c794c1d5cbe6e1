//! Confluent's framing: a schema's id before the payload or in a header, then Protobuf's message indexes.

use serde::Deserialize;
use uuid::Uuid;

use crate::registry::confluent::SchemaId;
use crate::wire::Reader;

/// Deeper than any Protobuf compiler lets messages nest.
const MAX_INDEXES: i64 = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Key,
    Value,
}

impl Part {
    pub fn word(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    pub fn header(self) -> &'static str {
        match self {
            Self::Key => "__key_schema_id",
            Self::Value => "__value_schema_id",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "u8")]
pub enum IdWidth {
    #[default]
    Four,
    /// As Apicurio's serializers wrote before version 3.
    Eight,
}

impl TryFrom<u8> for IdWidth {
    type Error = &'static str;

    fn try_from(bytes: u8) -> Result<Self, Self::Error> {
        match bytes {
            4 => Ok(Self::Four),
            8 => Ok(Self::Eight),
            _ => Err("a schema id has 4 or 8 bytes"),
        }
    }
}

#[inline]
pub fn read_id(reader: &mut Reader<'_>, width: IdWidth) -> Option<SchemaId> {
    Some(match (reader.byte().ok()?, width) {
        (0, IdWidth::Four) => SchemaId::Number(u32::from_be_bytes(reader.array().ok()?).into()),
        (0, IdWidth::Eight) => SchemaId::Number(u64::from_be_bytes(reader.array().ok()?)),
        (1, _) => SchemaId::Guid(Uuid::from_bytes(reader.array().ok()?)),
        _ => return None,
    })
}

/// The bytes of the message indexes.
#[inline]
pub fn read_indexes<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    let start = reader.rest();
    for _ in 0..reader.zigzag().ok().filter(|count| (0..=MAX_INDEXES).contains(count))? {
        reader.zigzag().ok().filter(|&index| index >= 0)?;
    }
    Some(&start[..start.len() - reader.rest().len()])
}

/// The numbers in what [`read_indexes`] gave. None at all mean the first message.
pub fn indexes(bytes: &[u8]) -> Vec<usize> {
    let mut reader = Reader::new(bytes);
    std::iter::from_fn(|| reader.zigzag().ok()).skip(1).map(|index| index as usize).collect()
}
