//! Every producer id that the broker may still know.
//!
//! It answers a second `Producer` with one id as if for the first one's topic, so an id that changed its
//! topic would slip past that topic's checks.

use std::hash::BuildHasher;

use foldhash::HashMap;

use crate::pulsar::session::{Fault, Millis};

#[derive(Default)]
pub struct Ids(HashMap<u64, Used>);

pub struct Used {
    topic_hash: u64,
    pub closed_at: Millis,
    /// The request with which the client has closed it, unless it has been created again since.
    close: Option<u64>,
    pub was_created: bool,
}

impl Ids {
    pub fn get(&self, id: u64) -> Option<&Used> {
        self.0.get(&id)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn bind(&mut self, id: u64, topic_name: &str, now: Millis) -> Result<(), Fault> {
        let topic_hash = self.0.hasher().hash_one(topic_name);
        let used =
            self.0.entry(id).or_insert(Used { topic_hash, closed_at: now, close: None, was_created: false });
        used.close = None;
        if used.topic_hash != topic_hash {
            return Err(Fault::Protocol("a producer id is used again for another topic"));
        }
        Ok(())
    }

    pub fn note_end(&mut self, id: u64, was_created: bool, now: Millis) {
        self.0.entry(id).and_modify(|used| {
            used.closed_at = now;
            used.was_created |= was_created;
        });
    }

    pub fn note_close(&mut self, id: u64, request_id: u64) {
        self.0.entry(id).and_modify(|used| used.close = Some(request_id));
    }

    /// The broker has confirmed this close, which frees the id unless it has been used since.
    pub fn release(&mut self, id: u64, request_id: u64) {
        if self.get(id).is_some_and(|used| used.close == Some(request_id)) {
            self.0.remove(&id);
        }
    }
}
