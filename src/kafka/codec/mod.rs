//! Kafka's wire format. Produce and Fetch are read in place; kafka-protocol reads and writes the rest.

pub mod addresses;
pub mod batch;
mod fields;
pub mod produce;
pub mod versions;

use anyhow::Context;
use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use self::fields::Fields;
use crate::wire::{ReadError, Reader};

/// The length that starts every frame.
pub const PREFIX: usize = 4;

/// A request frame whose header has been read.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub key: ApiKey,
    pub version: i16,
    pub correlation: i32,
    pub client_id: &'a [u8],
    pub frame: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn read(frame: &'a [u8]) -> anyhow::Result<Self> {
        const CUT_SHORT: &str = "expected a Kafka request, found a header that is cut short";
        let mut fields = Fields::new(frame, false);
        let mut start = || -> Result<_, ReadError> {
            fields.skip(PREFIX)?;
            Ok((fields.i16()?, fields.i16()?, fields.i32()?, fields.string()?.unwrap_or_default()))
        };
        let (key, version, correlation, client_id) = start().context(CUT_SHORT)?;
        let key = ApiKey::try_from(key).ok().with_context(|| format!("{key} is no known Kafka request"))?;
        let mut fields = Fields::new(fields.rest(), key.request_header_version(version) >= 2);
        fields.tags().context(CUT_SHORT)?;
        Ok(Self { key, version, correlation, client_id, frame, body: fields.rest() })
    }
}

pub fn correlation_of_reply(frame: &[u8]) -> Result<i32, ReadError> {
    let mut reader = Reader::new(frame);
    reader.take(PREFIX)?;
    reader.array().map(i32::from_be_bytes)
}

/// A frame of a header and a body, each with its version.
pub fn encode(header: (&impl Encodable, i16), body: (&impl Encodable, i16)) -> anyhow::Result<Bytes> {
    let size = header.0.compute_size(header.1)? + body.0.compute_size(body.1)?;
    let mut frame = BytesMut::with_capacity(PREFIX + size);
    frame.put_i32(size.try_into()?);
    header.0.encode(&mut frame, header.1)?;
    body.0.encode(&mut frame, body.1)?;
    Ok(frame.freeze())
}

/// A response, decoded so that it can be changed.
pub struct Reply<R> {
    header: ResponseHeader,
    pub body: R,
    version: i16,
}

impl<R: Decodable + Encodable + HeaderVersion> Reply<R> {
    pub fn decode(frame: Bytes, version: i16) -> anyhow::Result<Self> {
        let mut rest = frame.slice(PREFIX.min(frame.len())..);
        let header = ResponseHeader::decode(&mut rest, R::header_version(version));
        let reply =
            header.and_then(|header| Ok(Self { header, body: R::decode(&mut rest, version)?, version }));
        reply.context("the broker's response cannot be read")
    }

    pub fn encode(&self) -> anyhow::Result<Bytes> {
        encode((&self.header, R::header_version(self.version)), (&self.body, self.version))
    }
}
