//! A connection to a Pulsar broker that one caller reads and writes itself.
//!
//! The shared client's queues would cost the load client time, and a reader its back-pressure.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::timeout;

use super::numbers::{EARLIEST, EXCLUSIVE};
use crate::net::Link;
use crate::pulsar::client::{Client, Error, Route};
use crate::pulsar::codec::numbers::{error, flow, kind, message_id, subscribe};
use crate::pulsar::codec::{Command, FRAME_PADDING, frame};
use crate::wire::proto::Writer;

const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// The id of a line's only consumer.
pub const CONSUMER: u64 = 0;

pub struct Line {
    pub link: Link,
    pub max_message_size: usize,
    pub frame_limit: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
}

impl Line {
    pub async fn open(client: &Client, route: &Route) -> Result<Self, Error> {
        let (link, max_message_size) = client.open(route).await?;
        // An entry may date from when the broker allowed more.
        let frame_limit = (2 * max_message_size).max(128 << 20) + FRAME_PADDING;
        Ok(Self { link, max_message_size, frame_limit })
    }

    /// Attaches a consumer to one partition as a reader does: it leaves no subscription, and creates no topic.
    pub async fn reader(client: &Client, partition: &str, start: Start) -> Result<Self, Error> {
        let mut line = Self::open(client, &client.locate(partition).await?).await?;
        let earliest = start == Start::Earliest;
        let first = Writer::new().varint(message_id::LEDGER, u64::MAX).varint(message_id::ENTRY, u64::MAX);
        let request = Writer::new()
            .bytes(subscribe::TOPIC, partition)
            .bytes(subscribe::SUBSCRIPTION, format!("schemagate-{:08x}", fastrand::u32(..)))
            .varint(subscribe::TYPE, EXCLUSIVE)
            .varint(subscribe::CONSUMER_ID, CONSUMER)
            .varint(subscribe::REQUEST_ID, 0u32)
            .varint(subscribe::DURABLE, false)
            .bytes_if(subscribe::START_MESSAGE_ID, earliest.then_some(first))
            .varint_if(subscribe::INITIAL_POSITION, earliest.then_some(EARLIEST))
            .varint(subscribe::FORCE_TOPIC_CREATION, false);
        line.link.send(frame(kind::SUBSCRIBE, request)).await?;
        line.reply(kind::SUCCESS).await?;
        Ok(line)
    }

    /// Lets the broker send the consumer so many more messages.
    pub async fn permit(&mut self, messages: u32) -> Result<(), Error> {
        let body = Writer::new().varint(flow::CONSUMER_ID, CONSUMER).varint(flow::PERMITS, messages);
        Ok(self.link.send(frame(kind::FLOW, body)).await?)
    }

    /// The next frame of the `wanted` kind. Meanwhile pings are answered, and an error or a close ends the wait.
    pub async fn next(&mut self, wanted: u32) -> Result<Bytes, Error> {
        loop {
            let reply = self.link.frame(self.frame_limit).await?;
            let command = Command::parse(&reply)?;
            if command.kind == wanted {
                return Ok(reply);
            }
            if let Some(pong) = unasked(&command)? {
                self.link.send(pong).await?;
            }
        }
    }

    /// Like [`Self::next`], for what must come soon.
    pub async fn reply(&mut self, wanted: u32) -> Result<Bytes, Error> {
        let late = |_| Error::Transport(format!("the broker has sent nothing for {REPLY_TIMEOUT:?}"));
        timeout(REPLY_TIMEOUT, self.next(wanted)).await.map_err(late)?
    }
}

/// What to answer to a command that the caller was not waiting for.
pub fn unasked(command: &Command<'_>) -> Result<Option<Bytes>, Error> {
    let body = command.body()?;
    match command.kind {
        kind::PING => Ok(Some(frame(kind::PONG, Writer::new()))),
        kind::ERROR => {
            Err(Error::Refused { code: body.id(error::CODE)? as u32, message: body.text(error::MESSAGE) })
        }
        kind::CLOSE_PRODUCER | kind::CLOSE_CONSUMER => {
            Err(Error::Transport("the broker has closed the topic".into()))
        }
        kind::AUTH_CHALLENGE => Err(Error::Transport("the credentials have expired".into())),
        _ => Ok(None),
    }
}
