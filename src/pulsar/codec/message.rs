//! One message, with all that its producer gave it, to be sent on elsewhere.

use bytes::Bytes;

use super::Body;
use super::command::pair;
use super::numbers::{batched, metadata};
use crate::wire::proto::Writer;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message {
    pub payload: Bytes,
    pub null_value: bool,
    pub key: Option<Vec<u8>>,
    pub key_is_base64: bool,
    pub null_key: bool,
    pub ordering_key: Option<Vec<u8>>,
    pub event_time: Option<u64>,
    pub properties: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Message {
    /// Takes the fields from a message's metadata, which numbers them otherwise within a batch.
    pub fn read(body: Body<'_>, in_batch: bool, payload: &[u8]) -> Self {
        let field = |alone, batched| if in_batch { batched } else { alone };
        let properties = body.properties(field(metadata::PROPERTIES, batched::PROPERTIES));
        Self {
            payload: Bytes::copy_from_slice(payload),
            null_value: body.flag(field(metadata::NULL_VALUE, batched::NULL_VALUE)),
            key: body.bytes(field(metadata::KEY, batched::KEY)).map(Vec::from),
            key_is_base64: body.flag(field(metadata::KEY_IS_BASE64, batched::KEY_IS_BASE64)),
            null_key: body.flag(field(metadata::NULL_KEY, batched::NULL_KEY)),
            ordering_key: body.bytes(field(metadata::ORDERING_KEY, batched::ORDERING_KEY)).map(Vec::from),
            event_time: body.number(field(metadata::EVENT_TIME, batched::EVENT_TIME)),
            properties: properties.map(|(key, value)| (key.into(), value.into())).collect(),
        }
    }

    /// Its fields as the metadata of an unbatched send, to which the producer adds its own.
    pub fn metadata(&self) -> Writer {
        let fields = Writer::new()
            .varint_if(metadata::NULL_VALUE, self.null_value.then_some(true))
            .bytes_if(metadata::KEY, self.key.as_ref())
            .varint_if(metadata::KEY_IS_BASE64, self.key_is_base64.then_some(true))
            .varint_if(metadata::NULL_KEY, self.null_key.then_some(true))
            .bytes_if(metadata::ORDERING_KEY, self.ordering_key.as_ref())
            .varint_if(metadata::EVENT_TIME, self.event_time);
        self.properties
            .iter()
            .fold(fields, |fields, (key, value)| fields.bytes(metadata::PROPERTIES, pair(key, value)))
    }

    /// Roughly how much memory it takes.
    pub fn bytes(&self) -> usize {
        let keys = [&self.key, &self.ordering_key].into_iter().flatten().map(Vec::len);
        let properties =
            self.properties.iter().map(|(key, value)| size_of::<[Vec<u8>; 2]>() + key.len() + value.len());
        size_of::<Self>() + self.payload.len() + keys.chain(properties).sum::<usize>()
    }
}
