//! Produce requests, read in place.

use std::ops::Range;

use anyhow::Context;
use bytes::{BufMut, Bytes};

use super::fields::Fields;
use super::{PREFIX, Request};

const FIRST_FLEXIBLE: i16 = 9;
/// The broker's own limit.
const MAX_TOPIC_BYTES: usize = 249;

pub struct Produce<'a> {
    pub request: Request<'a>,
    pub acks: i16,
    /// Where `acks` stands in the frame. The timeout and the topics follow it.
    acks_at: usize,
    topics: Fields<'a>,
}

/// One partition's share of a request.
#[derive(Debug, Clone)]
pub struct Share<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub records: &'a [u8],
    /// Where the records stand in the frame, with their length.
    pub place: Range<usize>,
}

impl<'a> Produce<'a> {
    pub fn read(request: Request<'a>) -> anyhow::Result<Self> {
        let mut fields = Fields::new(request.body, request.version >= FIRST_FLEXIBLE);
        let _transactional_id = fields.string()?;
        let acks_at = request.frame.len() - fields.rest().len();
        let (acks, _timeout) = (fields.i16()?, fields.i32()?);
        Ok(Self { request, acks, acks_at, topics: fields })
    }

    pub fn each_share(&self, mut visit: impl FnMut(Share<'a>) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let at = |fields: &Fields<'_>| self.request.frame.len() - fields.rest().len();
        { self.topics }.each(|fields| {
            let name = fields.string()?.filter(|name| name.len() <= MAX_TOPIC_BYTES);
            let topic = name.and_then(|name| str::from_utf8(name).ok());
            let topic = topic.filter(|name| !name.contains('/')).context("a topic's name is not legal")?;
            fields.each(|fields| {
                let (partition, start) = (fields.i32()?, at(fields));
                let records = fields.bytes()?.unwrap_or_default();
                visit(Share { topic, partition, records, place: start..at(fields) })
            })
        })
    }

    /// The request with other records at some places, which must be in order. It always asks for a reply.
    pub fn rewritten<'b>(&self, changes: impl IntoIterator<Item = (Range<usize>, &'b [u8])>) -> Bytes {
        let (mut frame, mut copied) = (Vec::new(), 0);
        for (place, records) in changes {
            frame.put_slice(&self.request.frame[copied..place.start]);
            self.put_length(&mut frame, records.len());
            frame.put_slice(records);
            copied = place.end;
        }
        frame.put_slice(&self.request.frame[copied..]);
        self.finish(frame)
    }

    /// The request with no topics.
    pub fn emptied(&self) -> Bytes {
        let mut frame = self.request.frame[..self.request.frame.len() - self.topics.rest().len()].to_vec();
        self.put_length(&mut frame, 0);
        if self.request.version >= FIRST_FLEXIBLE {
            frame.put_u8(0);
        }
        self.finish(frame)
    }

    fn put_length(&self, frame: &mut Vec<u8>, length: usize) {
        if self.request.version >= FIRST_FLEXIBLE {
            prost::encoding::encode_varint(length as u64 + 1, frame);
        } else {
            frame.put_u32(length as u32);
        }
    }

    fn finish(&self, mut frame: Vec<u8>) -> Bytes {
        if self.acks == 0 {
            (&mut frame[self.acks_at..]).put_i16(1);
        }
        let size = (frame.len() - PREFIX) as u32;
        (&mut frame[..]).put_u32(size);
        frame.into()
    }
}
