//! The numbers of Pulsar's protocol that the proxy itself has no use for.

pub mod kind {
    pub const REDELIVER: u32 = 20;
    pub const CONSUMER_STATS: u32 = 25;
    pub const SEEK: u32 = 28;
    pub const TOPICS_OF_NAMESPACE: u32 = 32;
    pub const ACK_RESPONSE: u32 = 38;
}

pub mod code {
    pub const CONSUMER_BUSY: u32 = 5;
    pub const PRODUCER_BUSY: u32 = 16;
}

pub mod ack {
    pub const CONSUMER_ID: u32 = 1;
    pub const CUMULATIVE: u32 = 2;
    pub const MESSAGE_IDS: u32 = 3;
    pub const REQUEST_ID: u32 = 8;
}

pub const ACK_RESPONSE_REQUEST_ID: u32 = 6;
pub const REDELIVER_MESSAGE_IDS: u32 = 2;
/// In a message id: which messages of its batch are not acknowledged yet.
pub const ACK_SET: u32 = 5;
/// In a request for a topic's partitions: whether the topic may be created.
pub const MAY_CREATE: u32 = 6;

/// Values of a subscription's type and initial position.
pub const EXCLUSIVE: u64 = 0;
pub const EARLIEST: u64 = 1;
