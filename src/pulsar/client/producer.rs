//! A producer that sends messages one by one, in chunks where they are too large.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::try_join_all;

use super::{Client, Connection, Error};
use crate::pulsar::codec::numbers::{kind, metadata, producer, producer_success, send};
use crate::pulsar::codec::{Message, frame_with_message};
use crate::wire::proto::Writer;

/// Room in a frame for the chunk's own fields.
const CHUNK_FIELDS: usize = 256;

/// It does not reconnect: after an error, make another.
pub struct Producer {
    connection: Arc<Connection>,
    id: u64,
    name: String,
    /// Locked while a message is queued, so that ids reach the broker in order.
    next_sequence_id: tokio::sync::Mutex<u64>,
}

impl Producer {
    /// `topic` is the full name of a topic with no partitions, or of one partition.
    pub async fn open(client: &Client, topic: &str) -> Result<Self, Error> {
        Self::open_with(client, topic, Writer::new()).await
    }

    /// With further `fields` in its `Producer` command, such as a schema.
    pub async fn open_with(client: &Client, topic: &str, fields: Writer) -> Result<Self, Error> {
        let connection = client.connection(&client.locate(topic).await?).await?;
        let id = connection.new_id();
        connection.open_producer(id).await?;
        let mut this = Self { connection, id, name: String::new(), next_sequence_id: 0.into() };
        let request = fields.bytes(producer::TOPIC, topic).varint(producer::PRODUCER_ID, id);
        let reply = this.connection.request(kind::PRODUCER, producer::REQUEST_ID, request).await?;
        this.name = reply.body().text(producer_success::NAME);
        Ok(this)
    }

    /// Queues a message, and gives the wait until it is stored.
    pub async fn send(
        &self,
        message: &Message,
        schema_version: Option<i64>,
    ) -> Result<impl Future<Output = Result<(), Error>> + use<>, Error> {
        let mut next_sequence_id = self.next_sequence_id.lock().await;
        let sequence_id = *next_sequence_id;
        *next_sequence_id += 1;
        let fields = message
            .metadata()
            .bytes(metadata::PRODUCER_NAME, &self.name)
            .varint(metadata::SEQUENCE_ID, sequence_id)
            .varint(
                metadata::PUBLISH_TIME,
                SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
            )
            .varint(metadata::UNCOMPRESSED_SIZE, message.payload.len() as u64)
            .bytes_if(metadata::SCHEMA_VERSION, schema_version.map(i64::to_be_bytes));
        let overhead = fields.as_ref().len() + CHUNK_FIELDS;
        let room = self.connection.max_message_size.saturating_sub(overhead).max(CHUNK_FIELDS);
        let count = message.payload.len().div_ceil(room).max(1);
        let mut receipts = Vec::new();
        for index in 0..count {
            let piece = &message.payload[index * room..message.payload.len().min((index + 1) * room)];
            let mut command =
                Writer::new().varint(send::PRODUCER_ID, self.id).varint(send::SEQUENCE_ID, sequence_id);
            let mut fields = fields.clone();
            if count > 1 {
                command = command.varint(send::IS_CHUNK, true);
                fields = fields
                    .bytes(metadata::UUID, format!("{}-{sequence_id}", self.name))
                    .varint(metadata::CHUNK_COUNT, count as u64)
                    .varint(metadata::CHUNKED_SIZE, message.payload.len() as u64)
                    .varint(metadata::CHUNK_ID, index as u64);
            }
            let frame = frame_with_message(kind::SEND, command, fields.as_ref(), piece);
            receipts.push(self.connection.send(self.id, sequence_id, frame).await?);
        }
        Ok(async { try_join_all(receipts).await.map(drop) })
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.connection.close_producer(self.id);
    }
}
