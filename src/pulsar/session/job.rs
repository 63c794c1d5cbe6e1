//! What a session asks its driver to do, and what comes of it.

use bytes::Bytes;

use super::AfterVetting;
use crate::policy::Topic;
use crate::pulsar::client::{Error, Route};
use crate::pulsar::codec::{Message, TxnId};
use crate::pulsar::{Registered, SchemaKey};
use crate::registry::{Held, Unavailable};
use crate::schema::pulsar::PulsarSchema;
use crate::wire::Lease;

/// One life of a producer, so that a late outcome never reaches its successor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticket {
    pub producer_id: u64,
    /// The id of the request that created it, which the proxy chose.
    pub creation: u64,
}

#[derive(Debug)]
pub enum Job {
    Fetch(Ticket, SchemaKey),
    /// With no ticket it is only a copy, which nobody waits for.
    Quarantine {
        ticket: Option<Ticket>,
        topic: Topic,
        messages: Vec<Message>,
        lease: Lease,
    },
    Abort(Ticket, TxnId),
    /// Checks a schema that the client brings, before the broker can register it.
    Vet {
        topic_name: String,
        schema: PulsarSchema,
        after: AfterVetting,
    },
    /// Follows a look-up's redirect.
    Follow {
        request_id: u64,
        request: Vec<u8>,
        route: Route,
        authoritative: bool,
    },
    /// The client's `AuthResponse`, whose credentials later jobs must use.
    Reauthenticate(Bytes),
}

#[derive(Debug)]
pub enum Done {
    Producer(Ticket, Outcome),
    Vetted(AfterVetting, Result<(), Error>),
    Followed { request_id: u64, owner: Result<Route, Error> },
}

#[derive(Debug)]
pub enum Outcome {
    Fetched(Option<i64>, Result<Held<Registered>, Unavailable>),
    /// Of a write to the quarantine, or of an abort.
    Finished(Result<(), Error>),
}
