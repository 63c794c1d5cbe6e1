//! Holds a command that brings a schema until that schema is known to be compatible.

use bytes::Bytes;

use super::{Fault, Io, Job, Ticket};
use crate::policy::Topic;
use crate::pulsar::client::Error;
use crate::pulsar::codec::numbers::{get_or_create_schema, get_or_create_schema_response as response, kind};
use crate::pulsar::codec::{Body, frame};
use crate::schema::pulsar::PulsarSchema;
use crate::wire::proto::Writer;
use crate::wire::{Frame, Lease};

/// The job's own state, beside two copies of the schema.
const BYTES_PER_JOB: usize = 4096;

#[derive(Debug)]
pub struct AfterVetting {
    pub(super) command: Bytes,
    pub(super) request_id: u64,
    /// Set if the command creates a producer.
    pub(super) ticket: Option<Ticket>,
    lease: Lease,
}

impl AfterVetting {
    pub(super) fn new(command: Bytes, request_id: u64, ticket: Option<Ticket>) -> Self {
        Self { command, request_id, ticket, lease: Lease::default() }
    }

    /// Starts the job, or gives the command back with a verdict that needs none.
    pub(super) fn vet(
        mut self,
        topic_name: String,
        schema: Option<PulsarSchema>,
        io: &mut Io,
    ) -> Option<(Self, Result<(), Error>)> {
        let enforced = || io.services.rulebook.for_topic(&Topic::pulsar(&topic_name)).mode.blocks();
        let Some(schema) = schema.filter(|_| io.peer.vet_schemas && enforced()) else {
            return Some((self, Ok(())));
        };
        let Some(lease) = io.services.holding.try_take(2 * self.command.len() + BYTES_PER_JOB) else {
            return Some((self, Err(Error::Transport("the proxy is short of memory".into()))));
        };
        self.lease = lease;
        io.jobs.push(Job::Vet { topic_name, schema, after: self });
        None
    }
}

/// Takes a `GetOrCreateSchema`, with which a live producer brings another schema.
pub fn add_schema(whole: &Frame<'_>, request: Body<'_>, io: &mut Io) -> Result<(), Fault> {
    let after = AfterVetting::new(whole.keep(), request.id(get_or_create_schema::REQUEST_ID)?, None);
    let schema = request.schema(get_or_create_schema::SCHEMA)?;
    if let Some((after, verdict)) = after.vet(request.text(get_or_create_schema::TOPIC), schema, io) {
        added_schema_vetted(after, verdict, io);
    }
    Ok(())
}

pub fn added_schema_vetted(after: AfterVetting, verdict: Result<(), Error>, io: &mut Io) {
    let Err(error) = verdict else { return io.to_broker.push(after.command) };
    let fields = Writer::new()
        .varint(response::REQUEST_ID, after.request_id)
        .varint(response::CODE, error.code())
        .bytes(response::MESSAGE, error.to_string());
    io.to_client.push(frame(kind::GET_OR_CREATE_SCHEMA_RESPONSE, fields));
}
