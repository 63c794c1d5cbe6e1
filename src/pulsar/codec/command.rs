//! A frame: its size, its command's size, the command, then for some a message.

use bytes::{BufMut, Bytes};

use super::metadata::{CHECKSUM_MAGIC, checksum};
use super::numbers::{error, kind, property, schema};
use crate::schema::pulsar::PulsarSchema;
use crate::wire::proto::{Fields, Value, Writer};
use crate::wire::{ReadError, Reader};

const TYPE_FIELD: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("malformed frame: {0}")]
    Encoding(ReadError),
    #[error("malformed frame: {0}")]
    Meaning(&'static str),
}

impl From<ReadError> for Malformed {
    fn from(error: ReadError) -> Self {
        Self::Encoding(error)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Command<'a> {
    pub kind: u32,
    body: &'a [u8],
    /// What follows the command: for a send or a delivery, the message.
    pub rest: &'a [u8],
}

impl<'a> Command<'a> {
    /// Reads a whole frame. One that the broker might read otherwise is refused.
    #[inline]
    pub fn parse(frame: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(Reader::new(frame).sized()?);
        let command = reader.sized()?;
        let (mut kind, mut first_body, mut bodies) = (None, None, 0);
        let mut fields = Fields::new(command);
        while let Some(field) = fields.read()? {
            match field {
                (TYPE_FIELD, Value::Varint(number)) if kind.is_none() => kind = Some(number),
                (TYPE_FIELD, _) => return Err(Malformed::Meaning("the command has two types")),
                (number, Value::Bytes(body)) => {
                    (first_body, bodies) = (first_body.or(Some((number, body))), bodies + 1)
                }
                _ => {}
            }
        }
        let kind = kind
            .and_then(|kind| kind.try_into().ok())
            .ok_or(Malformed::Meaning("the command has no type"))?;
        let body = match first_body {
            Some((number, body)) if number == kind && bodies == 1 => body,
            _ => Self::find_body(command, kind)?,
        };
        Ok(Self { kind, body, rest: reader.rest() })
    }

    #[cold]
    fn find_body(command: &[u8], kind: u32) -> Result<&[u8], Malformed> {
        let mut bodies = Body(command).all(kind);
        let body = bodies.next().unwrap_or_default();
        bodies.next().map_or(Ok(body), |_| Err(Malformed::Meaning("the command has two bodies")))
    }

    pub fn body(&self) -> Result<Body<'a>, Malformed> {
        Body::parse(self.body)
    }

    /// For the commands on the hot path, which are read in one pass.
    #[inline]
    pub fn fields(&self) -> Fields<'a> {
        Fields::new(self.body)
    }
}

/// A well-formed message. Of a field that occurs twice the last counts, as in the broker.
#[derive(Debug, Clone, Copy, Default)]
pub struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(bytes);
        while fields.read()?.is_some() {}
        Ok(Self(bytes))
    }

    pub fn raw(self) -> &'a [u8] {
        self.0
    }

    pub fn fields(self) -> impl Iterator<Item = (u32, Value<'a>)> {
        let mut fields = Fields::new(self.0);
        std::iter::from_fn(move || fields.read().ok()?)
    }

    pub fn number(self, wanted: u32) -> Option<u64> {
        let pick = |field| match field {
            (number, Value::Varint(value)) if number == wanted => Some(value),
            _ => None,
        };
        self.fields().filter_map(pick).last()
    }

    pub fn id(self, wanted: u32) -> Result<u64, Malformed> {
        self.number(wanted).ok_or(Malformed::Meaning("a required id is missing"))
    }

    pub fn flag(self, wanted: u32) -> bool {
        self.number(wanted).is_some_and(|value| value != 0)
    }

    pub fn all(self, wanted: u32) -> impl Iterator<Item = &'a [u8]> {
        self.fields().filter_map(move |field| match field {
            (number, Value::Bytes(bytes)) if number == wanted => Some(bytes),
            _ => None,
        })
    }

    pub fn bytes(self, wanted: u32) -> Option<&'a [u8]> {
        self.all(wanted).last()
    }

    /// Empty if the field is absent.
    pub fn text(self, wanted: u32) -> String {
        String::from_utf8_lossy(self.bytes(wanted).unwrap_or_default()).into_owned()
    }

    pub fn child(self, wanted: u32) -> Result<Option<Self>, Malformed> {
        self.bytes(wanted).map(Self::parse).transpose()
    }

    /// The well-formed key and value pairs in a repeated field.
    pub fn properties(self, wanted: u32) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.all(wanted).filter_map(|pair| {
            let pair = Self::parse(pair).ok()?;
            Some((pair.bytes(property::KEY)?, pair.bytes(property::VALUE)?))
        })
    }

    pub fn schema(self, wanted: u32) -> Result<Option<PulsarSchema>, Malformed> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(self.child(wanted)?.map(|body| PulsarSchema {
            type_number: body.number(schema::TYPE).unwrap_or(0) as i32,
            data: body.bytes(schema::DATA).unwrap_or_default().into(),
            properties: body
                .properties(schema::PROPERTIES)
                .map(|(key, value)| (text(key), text(value)))
                .collect(),
        }))
    }

    /// A copy to add to, without the `dropped` fields. Unknown fields are kept.
    pub fn without(self, dropped: &[u32]) -> Writer {
        self.keeping(|number| !dropped.contains(&number))
    }

    pub fn keeping(self, keep: impl Fn(u32) -> bool) -> Writer {
        let kept = self.fields().filter(|&(number, _)| keep(number));
        kept.fold(Writer::new(), |copy, (number, value)| copy.field(number, value))
    }
}

pub fn schema_message(name: &str, definition: &PulsarSchema) -> Writer {
    let message = Writer::new()
        .bytes(schema::NAME, name)
        .bytes(schema::DATA, &definition.data)
        .varint(schema::TYPE, definition.type_number as u64);
    let add = |message: Writer, (key, value)| message.bytes(schema::PROPERTIES, pair(key, value));
    definition.properties.iter().fold(message, add)
}

pub(super) fn pair(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Writer {
    Writer::new().bytes(property::KEY, key).bytes(property::VALUE, value)
}

pub fn frame(kind: u32, body: Writer) -> Bytes {
    start_frame(kind, body, 0).into()
}

/// A send or a delivery, with its checksum.
pub fn frame_with_message(kind: u32, body: Writer, metadata: &[u8], payload: &[u8]) -> Bytes {
    let mut frame = start_frame(kind, body, CHECKSUM_MAGIC.len() + 8 + metadata.len() + payload.len());
    frame.put_slice(&CHECKSUM_MAGIC);
    frame.put_u32(0);
    let covered = frame.len();
    frame.put_u32(metadata.len() as u32);
    frame.put_slice(metadata);
    frame.put_slice(payload);
    let sum = checksum(&frame[covered..]).to_be_bytes();
    frame[covered - sum.len()..covered].copy_from_slice(&sum);
    frame.into()
}

fn start_frame(kind: u32, body: Writer, more: usize) -> Vec<u8> {
    let command = Writer::new().varint(TYPE_FIELD, kind).bytes(kind, body).finish();
    let mut frame = Vec::with_capacity(8 + command.len() + more);
    frame.put_u32((4 + command.len() + more) as u32);
    frame.put_u32(command.len() as u32);
    frame.put_slice(&command);
    frame
}

impl Command<'_> {
    /// The frame that fails a request.
    pub fn error(request_id: u64, code: u32, message: &str) -> Bytes {
        let body = Writer::new().varint(error::REQUEST_ID, request_id).varint(error::CODE, code);
        frame(kind::ERROR, body.bytes(error::MESSAGE, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(command: Writer) -> Result<u32, Malformed> {
        let command = command.finish();
        let sizes = [command.len() as u32 + 4, command.len() as u32].map(u32::to_be_bytes).concat();
        Command::parse(&[sizes, command].concat()).map(|command| command.kind)
    }

    #[test]
    fn a_command_that_could_be_read_in_two_ways_is_refused() {
        let typed = |number: u64| Writer::new().varint(TYPE_FIELD, number);
        assert_eq!(parse(typed(6).bytes(18, "").bytes(6, "")), Ok(kind::SEND));
        assert!(parse(typed(18).varint(TYPE_FIELD, kind::SEND).bytes(6, "")).is_err());
        assert!(parse(typed((1 << 32) + 6).bytes(6, "")).is_err());
        assert!(parse(typed(6).bytes(6, "").bytes(6, "")).is_err());
    }
}
