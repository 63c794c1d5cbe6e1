//! Pulsar's binary protocol: as much of it as a proxy reads or writes.

mod command;
mod compression;
mod entries;
mod message;
mod metadata;
pub mod numbers;
mod send;

pub use command::{Body, Command, Malformed, frame, frame_with_message, schema_message};
pub use compression::Compression;
pub use entries::{Entries, Entry, with_entries};
pub use message::Message;
pub use metadata::{Chunk, Envelope, Metadata, Version};
pub use send::{SendHeader, TxnId};

/// What a frame may exceed the broker's `max_message_size` by.
pub const FRAME_PADDING: usize = 10 * 1024;
pub const DEFAULT_MAX_MESSAGE_SIZE: usize = 5 << 20;
