//! Creations and closes go to the broker under ids that no client can guess, and so forge a reply to.

use foldhash::HashMap;
use ring::rand::{SystemRandom, generate};

use crate::pulsar::session::Ticket;

#[derive(Clone, Copy)]
pub enum Request {
    Create { producer_id: u64, client_request_id: u64, again: bool },
    Close(Ticket),
    ClientClose { producer_id: u64, client_request_id: u64 },
}

/// Those that the broker has yet to answer.
#[derive(Default)]
pub struct Requests(HashMap<u64, Request>);

impl Requests {
    /// Gives the id to send it under: far above any client's own, and still positive for Java.
    pub fn add(&mut self, request: Request) -> u64 {
        let random = generate(&SystemRandom::new()).expect("the system gives random bytes").expose();
        let id = 1 << 62 | u64::from_le_bytes(random) >> 2;
        self.0.insert(id, request);
        id
    }

    pub fn get(&self, id: u64) -> Option<Request> {
        self.0.get(&id).copied()
    }

    pub fn remove(&mut self, id: u64) {
        self.0.remove(&id);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}
