//! The stand-in broker's topics and subscriptions.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::RangeInclusive;

use bytes::Bytes;

use super::Storage;

const MAX_BYTES: usize = 64 << 20;
/// What an entry is taken to weigh beyond its bytes.
const ENTRY_OVERHEAD: usize = 128;
/// Of topics, and of subscriptions in all.
const MAX_NAMES: usize = 20_000;
const MAX_NAME_BYTES: usize = 1024;

pub type TopicId = usize;

#[derive(Debug, Clone)]
pub struct Stored {
    /// The checksum, metadata and payload, as they arrived.
    pub bytes: Bytes,
    /// How many of a consumer's permits it takes.
    pub messages: u32,
}

#[derive(Default)]
struct Log {
    /// The number of the oldest entry that is kept, and of the next to come.
    first: u64,
    end: u64,
    entries: VecDeque<Stored>,
}

/// A subscription, which its consumers share.
#[derive(Default)]
struct Cursor {
    next: u64,
    /// Delivered entries, each with the consumer that has it.
    unacknowledged: BTreeMap<u64, u64>,
    returned: BTreeSet<u64>,
    consumers: usize,
    durable: bool,
}

/// One consumer's place in a subscription.
#[derive(Debug)]
pub struct Seat {
    subscription: (TopicId, String),
    number: u64,
}

impl Seat {
    pub fn topic(&self) -> TopicId {
        self.subscription.0
    }
}

pub struct Subscription {
    pub topic: TopicId,
    pub name: String,
    pub durable: bool,
    pub exclusive: bool,
    /// The entry at which a new subscription starts; past the end means at the end.
    pub start: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the subscription has a consumer already")]
    Busy,
    #[error(
        "the stand-in broker takes {MAX_NAMES} topics and subscriptions, with names of {MAX_NAME_BYTES} bytes"
    )]
    TooMany,
}

pub struct Topics {
    storage: Storage,
    ids: HashMap<String, TopicId>,
    logs: Vec<Log>,
    cursors: HashMap<(TopicId, String), Cursor>,
    seats_given: u64,
    /// The topic of each kept entry, oldest first.
    arrivals: VecDeque<TopicId>,
    bytes: usize,
}

impl Topics {
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            ids: HashMap::new(),
            logs: Vec::new(),
            cursors: HashMap::new(),
            seats_given: 0,
            arrivals: VecDeque::new(),
            bytes: 0,
        }
    }

    pub fn find(&self, name: &str) -> Option<TopicId> {
        self.ids.get(name).copied()
    }

    pub fn find_or_create(&mut self, name: &str) -> Result<TopicId, Refusal> {
        if let Some(id) = self.find(name) {
            return Ok(id);
        }
        if self.logs.len() == MAX_NAMES || name.len() > MAX_NAME_BYTES {
            // A sink keeps next to nothing, so further topics can share one log.
            let shared = self.logs.len().checked_sub(1).filter(|_| self.storage == Storage::Sink);
            return shared.ok_or(Refusal::TooMany);
        }
        self.ids.insert(name.into(), self.logs.len());
        self.logs.push(Log::default());
        Ok(self.logs.len() - 1)
    }

    pub fn entries(&self, name: &str) -> Vec<Bytes> {
        let entries = self.find(name).into_iter().flat_map(|id| &self.logs[id].entries);
        entries.map(|entry| entry.bytes.clone()).collect()
    }

    /// The number of the newest entry that can still be read.
    pub fn last(&self, topic: TopicId) -> Option<u64> {
        let log = &self.logs[topic];
        (!log.entries.is_empty()).then(|| log.end - 1)
    }

    /// Stores an entry, and gives its number.
    #[inline]
    pub fn append(&mut self, topic: TopicId, bytes: &[u8], messages: u32) -> u64 {
        let log = &mut self.logs[topic];
        let number = log.end;
        log.end += 1;
        if self.storage == Storage::Keep || log.entries.is_empty() {
            log.entries.push_back(Stored { bytes: Bytes::copy_from_slice(bytes), messages });
            self.arrivals.push_back(topic);
            self.bytes += bytes.len() + ENTRY_OVERHEAD;
            self.make_room();
        }
        number
    }

    fn make_room(&mut self) {
        while self.bytes > MAX_BYTES
            && let Some(topic) = self.arrivals.pop_front()
            && let Some(oldest) = self.logs[topic].entries.pop_front()
        {
            self.logs[topic].first += 1;
            self.bytes -= oldest.bytes.len() + ENTRY_OVERHEAD;
        }
    }

    pub fn subscribe(&mut self, wanted: Subscription) -> Result<Seat, Refusal> {
        let subscription = (wanted.topic, wanted.name);
        let full = self.cursors.len() == MAX_NAMES && !self.cursors.contains_key(&subscription);
        if full || subscription.1.len() > MAX_NAME_BYTES {
            return Err(Refusal::TooMany);
        }
        let next = wanted.start.min(self.logs[wanted.topic].end);
        let fresh = Cursor { next, durable: wanted.durable, ..Cursor::default() };
        let cursor = self.cursors.entry(subscription.clone()).or_insert(fresh);
        if wanted.exclusive && cursor.consumers > 0 {
            return Err(Refusal::Busy);
        }
        cursor.consumers += 1;
        self.seats_given += 1;
        Ok(Seat { subscription, number: self.seats_given })
    }

    /// The next entry for a consumer, with its number.
    pub fn deliver(&mut self, seat: &Seat) -> Option<(u64, Stored)> {
        let (log, cursor) = (&self.logs[seat.topic()], self.cursors.get_mut(&seat.subscription)?);
        if self.storage == Storage::Sink {
            let entry = log.entries.front()?.clone();
            cursor.next += 1;
            return Some((cursor.next - 1, entry));
        }
        while cursor
            .unacknowledged
            .first_entry()
            .filter(|old| *old.key() < log.first)
            .map(|old| old.remove())
            .is_some()
        {}
        let returned = std::iter::from_fn(|| cursor.returned.pop_first()).find(|&number| number >= log.first);
        let number = returned.unwrap_or(cursor.next.max(log.first));
        let entry = log.entries.get((number - log.first) as usize)?.clone();
        cursor.next = cursor.next.max(number + 1);
        if cursor.durable {
            cursor.unacknowledged.insert(number, seat.number);
        }
        Some((number, entry))
    }

    pub fn acknowledge(&mut self, seat: &Seat, entries: RangeInclusive<u64>) {
        if let Some(cursor) = self.cursors.get_mut(&seat.subscription) {
            cursor.unacknowledged.extract_if(entries.clone(), |_, _| true).for_each(drop);
            cursor.returned.extract_if(entries, |_| true).for_each(drop);
        }
    }

    /// Makes those of `entries` that the consumer holds due for delivery again.
    pub fn give_back(&mut self, seat: &Seat, entries: RangeInclusive<u64>) {
        if let Some(cursor) = self.cursors.get_mut(&seat.subscription) {
            let held = cursor.unacknowledged.extract_if(entries, |_, holder| *holder == seat.number);
            cursor.returned.extend(held.map(|(number, _)| number));
        }
    }

    /// With `unsubscribe`, the subscription ends with its last consumer even if it is durable.
    pub fn leave(&mut self, seat: &Seat, unsubscribe: bool) {
        self.give_back(seat, 0..=u64::MAX);
        let Some(cursor) = self.cursors.get_mut(&seat.subscription) else { return };
        cursor.consumers -= 1;
        if cursor.consumers == 0 && (unsubscribe || !cursor.durable) {
            self.cursors.remove(&seat.subscription);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seat(topics: &mut Topics, exclusive: bool) -> Result<Seat, Refusal> {
        topics.subscribe(Subscription { topic: 0, name: "s".into(), durable: true, exclusive, start: 0 })
    }

    fn delivered(topics: &mut Topics, seat: &Seat) -> Vec<u64> {
        std::iter::from_fn(|| topics.deliver(seat)).map(|(number, _)| number).collect()
    }

    #[test]
    fn what_is_not_acknowledged_goes_to_the_next_consumer() {
        let mut topics = Topics::new(Storage::Keep);
        let topic = topics.find_or_create("t").unwrap();
        (0..4).for_each(|_| _ = topics.append(topic, b"x", 1));
        let first = seat(&mut topics, true).unwrap();
        assert_eq!(seat(&mut topics, true).unwrap_err(), Refusal::Busy);
        assert_eq!(delivered(&mut topics, &first), [0, 1, 2, 3]);
        topics.acknowledge(&first, 0..=0);
        topics.acknowledge(&first, 2..=2);
        topics.leave(&first, false);
        let second = seat(&mut topics, true).unwrap();
        assert_eq!(delivered(&mut topics, &second), [1, 3]);
    }

    #[test]
    fn the_oldest_entries_make_room() {
        let mut topics = Topics::new(Storage::Keep);
        let topic = topics.find_or_create("t").unwrap();
        let reader = seat(&mut topics, false).unwrap();
        let third = vec![0; MAX_BYTES / 3];
        (0..5).for_each(|_| _ = topics.append(topic, &third, 1));
        assert_eq!(delivered(&mut topics, &reader), [3, 4]);
    }
}
