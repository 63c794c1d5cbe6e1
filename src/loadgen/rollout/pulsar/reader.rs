//! Reads one partition from its oldest entry to what was its newest at the start, and joins chunks.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::loadgen::line::{CONSUMER, Line, Start};
use crate::pulsar::client::{Client, Error};
use crate::pulsar::codec::numbers::{
    code, kind, last_message_id, last_message_id_response, message, message_id,
};
use crate::pulsar::codec::{Body, Chunk, Command, Envelope, Malformed, Metadata, frame};
use crate::wire::proto::Writer;

/// The socket, not this number, bounds what is on its way.
const PERMITS: u32 = 20_000;
const MAX_UNFINISHED: usize = 1000;

/// A ledger, and an entry in it.
type Position = (i64, i64);

/// An entry, or the last chunk of a message with the payloads of all.
pub struct Stored {
    position: Position,
    frame: Bytes,
    pub payload: Bytes,
    /// Its chunks come to more than the limit, and were not kept.
    pub too_large: bool,
}

impl Stored {
    pub fn id(&self) -> String {
        format!("{}:{}", self.position.0, self.position.1)
    }

    pub fn metadata(&self) -> Result<Metadata<'_>, Malformed> {
        Ok(Envelope::parse(Command::parse(&self.frame)?.rest)?.metadata)
    }
}

pub struct Reader {
    /// `None` once the end is reached.
    line: Option<Line>,
    last: Position,
    permits_spent: u32,
    chunks: Chunks,
}

impl Reader {
    /// A chunked message may be `cap` bytes when whole.
    pub async fn open(client: &Client, partition: &str, cap: usize) -> Result<Self, Error> {
        let chunks = Chunks { cap, unfinished: VecDeque::new() };
        let mut reader = Self { line: None, last: (-1, -1), permits_spent: PERMITS, chunks };
        let mut line = match Line::reader(client, partition, Start::Earliest).await {
            // A partition comes to be when it is first used.
            Err(Error::Refused { code: code::TOPIC_NOT_FOUND, .. }) if partition.contains("-partition-") => {
                return Ok(reader);
            }
            line => line?,
        };
        let request = Writer::new().varint(last_message_id::CONSUMER_ID, CONSUMER);
        line.link
            .send(frame(kind::LAST_MESSAGE_ID, request.varint(last_message_id::REQUEST_ID, 1u32)))
            .await?;
        let reply = line.reply(kind::LAST_MESSAGE_ID_RESPONSE).await?;
        reader.last = position(Command::parse(&reply)?.body()?, last_message_id_response::MESSAGE_ID)?;
        reader.line = (reader.last.1 >= 0).then_some(line);
        Ok(reader)
    }

    pub async fn next(&mut self) -> Result<Option<Stored>, Error> {
        while let Some(line) = &mut self.line {
            if self.permits_spent >= PERMITS / 2 {
                line.permit(std::mem::take(&mut self.permits_spent)).await?;
            }
            let frame = line.reply(kind::MESSAGE).await?;
            let command = Command::parse(&frame)?;
            let (position, envelope) =
                (position(command.body()?, message::MESSAGE_ID)?, Envelope::parse(command.rest)?);
            self.permits_spent = self.permits_spent.saturating_add(envelope.metadata.batch_size.unwrap_or(1));
            if position >= self.last {
                self.line = None;
            }
            let (payload, too_large) = match envelope.metadata.chunk() {
                _ if position > self.last => continue,
                None => (frame.slice_ref(envelope.payload), false),
                Some(chunk) => match self.chunks.add(chunk, envelope.payload) {
                    Some(whole) => (whole.payload.into(), whole.too_large),
                    None => continue,
                },
            };
            return Ok(Some(Stored { position, frame, payload, too_large }));
        }
        Ok(None)
    }
}

fn position(body: Body<'_>, field: u32) -> Result<Position, Malformed> {
    let id = body.child(field)?.unwrap_or_default();
    Ok((id.id(message_id::LEDGER)? as i64, id.id(message_id::ENTRY)? as i64))
}

/// Like a consumer, it passes over a message that lacks a chunk.
struct Chunks {
    cap: usize,
    unfinished: VecDeque<Unfinished>,
}

#[derive(Default)]
struct Unfinished {
    uuid: Vec<u8>,
    chunks: u32,
    payload: Vec<u8>,
    too_large: bool,
}

impl Chunks {
    /// The whole message, if this is its last chunk.
    fn add(&mut self, chunk: Chunk<'_>, payload: &[u8]) -> Option<Unfinished> {
        if chunk.index == 0 {
            self.unfinished.retain(|message| message.uuid != chunk.uuid);
            self.make_room();
            self.unfinished.push_back(Unfinished { uuid: chunk.uuid.into(), ..Unfinished::default() });
        }
        let is_its_turn = |message: &Unfinished| message.uuid == chunk.uuid && message.chunks == chunk.index;
        let place = self.unfinished.iter().position(is_its_turn)?;
        let message = &mut self.unfinished[place];
        message.chunks += 1;
        message.too_large |= message.payload.len() + payload.len() > self.cap;
        if message.too_large {
            message.payload = Vec::new();
        } else {
            message.payload.extend_from_slice(payload);
        }
        chunk.is_last().then(|| self.unfinished.remove(place))?
    }

    /// The oldest are the likeliest to have been abandoned.
    fn make_room(&mut self) {
        let held =
            |all: &VecDeque<Unfinished>| all.iter().map(|message| message.payload.len()).sum::<usize>();
        while self.unfinished.len() >= MAX_UNFINISHED || held(&self.unfinished) > 4 * self.cap {
            self.unfinished.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_join_by_their_message_and_only_when_whole() {
        let mut chunks = Chunks { cap: 4, unfinished: VecDeque::new() };
        let mut add = |uuid: &str, index, payload: &str| {
            let chunk = Chunk { uuid: uuid.as_bytes(), index, count: 2, total_size: 0 };
            chunks.add(chunk, payload.as_bytes()).map(|whole| (whole.payload, whole.too_large))
        };
        assert_eq!(
            [add("tail", 1, "x"), add("a", 0, "old"), add("b", 0, "123"), add("a", 0, "ab")],
            [const { None }; 4]
        );
        assert_eq!(add("a", 1, "cd"), Some((b"abcd".into(), false)));
        assert_eq!(add("a", 1, "cd"), None);
        assert_eq!(add("b", 1, "45"), Some((Vec::new(), true)));
    }
}
