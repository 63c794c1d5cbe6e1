//! The keys of an object that many rules apply to, so that each rule reads only its own members.

use smallvec::SmallVec;

use crate::validate::json::plan::key_bit;
use crate::validate::json::scanner::{Flaw, Scanner};

const MAX_KEYS: usize = 1024;

pub struct Index {
    /// Each key's [`key_bit`] and position.
    keys: SmallVec<[(u64, usize); 16]>,
    pub key_bytes: usize,
    pub end: usize,
}

impl Index {
    /// The members may nest `levels` deep.
    pub fn of(scanner: &Scanner<'_>, start: usize, levels: usize) -> Result<Self, Flaw> {
        let (mut keys, mut key_bytes) = (SmallVec::new(), 0);
        let end = scanner.each_member(start, |key, value| {
            if keys.len() <= MAX_KEYS {
                keys.push((
                    if key.escaped { u64::MAX } else { key_bit(scanner.window(key.start)) },
                    key.start,
                ));
                key_bytes += value - key.start;
            }
            scanner.skip_within(value, levels)
        })?;
        Ok(Self { keys, key_bytes, end })
    }

    /// Otherwise the object has too many members to be indexed.
    pub fn is_whole(&self) -> bool {
        self.keys.len() <= MAX_KEYS
    }

    /// The positions of all keys with these bits, and of some others.
    pub fn keys(&self, bits: u64) -> impl Iterator<Item = usize> {
        self.keys.iter().filter(move |(bit, _)| bit & bits != 0).map(|(_, at)| *at)
    }

    /// The position of the value under this name, if exactly one member has it.
    pub fn only(&self, scanner: &Scanner<'_>, name: &str) -> Result<Option<usize>, Flaw> {
        let mut found = None;
        for at in self.keys(u64::MAX) {
            let key = scanner.string(at)?;
            if key.is(name) && found.replace(scanner.colon(key.end)?).is_some() {
                return Ok(None);
            }
        }
        Ok(found)
    }

    /// What a pass over the index costs, in bytes read.
    pub fn cost(&self) -> usize {
        2 * self.keys.len()
    }
}
