//! Look-ups, answered so that the client stays behind the proxy.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use super::{Fault, Io, Job};
use crate::pulsar::brokers::Brokers;
use crate::pulsar::client::{Answer, Error, Route};
use crate::pulsar::codec::numbers::{code, error, kind, lookup, lookup_answer, lookup_response};
use crate::pulsar::codec::{Body, frame};
use crate::wire::Frame;
use crate::wire::proto::Writer;

/// About the 50,000 look-ups that a Java client lets wait.
const MAX_PENDING_BYTES: usize = 8 << 20;
const BYTES_PER_LOOKUP: usize = 64;

pub struct Lookups {
    brokers: Arc<Brokers>,
    /// Each request that has no final answer yet, to be asked again after a redirect.
    pending: HashMap<u64, Pending>,
    pending_bytes: usize,
}

struct Pending {
    request: Vec<u8>,
    being_followed: bool,
}

impl Lookups {
    pub fn new(brokers: Arc<Brokers>) -> Self {
        Self { brokers, pending: HashMap::new(), pending_bytes: 0 }
    }

    pub fn ask(&mut self, whole: &Frame<'_>, request: Body<'_>, io: &mut Io) -> Result<(), Fault> {
        let request_id = request.id(lookup::REQUEST_ID)?;
        if self.pending_bytes >= MAX_PENDING_BYTES || self.pending.contains_key(&request_id) {
            let message = "too many look-ups are waiting".into();
            io.to_client
                .push(response(request_id, Err(Error::Refused { code: code::TOO_MANY_REQUESTS, message })));
            return Ok(());
        }
        self.pending_bytes += BYTES_PER_LOOKUP + request.raw().len();
        self.pending.insert(request_id, Pending { request: request.raw().into(), being_followed: false });
        io.to_broker.forward(whole);
        Ok(())
    }

    pub fn answered(&mut self, response: Body<'_>, io: &mut Io) -> Result<(), Fault> {
        let request_id = response.id(lookup_response::REQUEST_ID)?;
        match Answer::read(response, self.brokers.use_tls()) {
            Ok(Answer::Owner(route)) => self.followed(request_id, Ok(route), io),
            Err(error) => self.followed(request_id, Err(error), io),
            // Given a redirect, most clients would dial the broker themselves.
            Ok(Answer::AskThere(route, authoritative)) => {
                if let Some(pending) = self.pending.get_mut(&request_id) {
                    pending.being_followed = true;
                    io.jobs.push(Job::Follow {
                        request_id,
                        request: pending.request.clone(),
                        route,
                        authoritative,
                    });
                }
            }
        }
        Ok(())
    }

    /// A broker may also fail a look-up with a plain `Error`.
    pub fn failed(&mut self, error: Body<'_>) -> Result<(), Fault> {
        let request_id = error.id(error::REQUEST_ID)?;
        if self.pending.get(&request_id).is_some_and(|pending| !pending.being_followed) {
            self.forget(request_id);
        }
        Ok(())
    }

    pub fn followed(&mut self, request_id: u64, owner: Result<Route, Error>, io: &mut Io) {
        self.forget(request_id);
        owner.iter().for_each(|route| self.brokers.learn(route));
        io.to_client.push(response(request_id, owner));
    }

    fn forget(&mut self, request_id: u64) {
        if let Some(pending) = self.pending.remove(&request_id) {
            self.pending_bytes -= BYTES_PER_LOOKUP + pending.request.len();
        }
    }
}

fn response(request_id: u64, owner: Result<Route, Error>) -> Bytes {
    let response = Writer::new().varint(lookup_response::REQUEST_ID, request_id);
    let response = match &owner {
        // The client picks a URL by its own use of TLS, and only hands the address back to us.
        Ok(route) => response
            .varint(lookup_response::RESPONSE, lookup_answer::CONNECT)
            .bytes_if(lookup_response::URL, route.broker().map(|broker| format!("pulsar://{broker}")))
            .bytes_if(lookup_response::TLS_URL, route.broker().map(|broker| format!("pulsar+ssl://{broker}")))
            .varint(lookup_response::AUTHORITATIVE, true)
            .varint(lookup_response::THROUGH_SERVICE_URL, true),
        Err(error) => response
            .varint(lookup_response::RESPONSE, lookup_answer::FAILED)
            .varint(lookup_response::CODE, error.code())
            .bytes(lookup_response::MESSAGE, error.to_string()),
    };
    frame(kind::LOOKUP_RESPONSE, response)
}
