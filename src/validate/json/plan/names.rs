//! A fixed set of names, in which a string is looked up straight from its document.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::validate::json::scanner::{Scanner, Text};

const HEAD: usize = size_of::<u128>();
/// Sparse enough that the first slot tried is nearly always the last.
const SLOTS_PER_NAME: usize = 8;

#[derive(Debug, Clone)]
pub struct Names {
    entries: Vec<Entry>,
    /// Indexes into `entries`, by open addressing. One out of range marks a free slot.
    slots: Vec<u32>,
    hasher: RandomState,
}

#[derive(Debug, Clone)]
struct Entry {
    /// The name's first bytes, padded with zeros.
    head: u128,
    name: Box<str>,
}

impl Names {
    /// A name's index is its place in `names`.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let entries: Vec<_> =
            names.into_iter().map(|name| Entry { head: head(name), name: name.into() }).collect();
        let slots = vec![u32::MAX; (entries.len() * SLOTS_PER_NAME).next_power_of_two()];
        let mut names = Self { entries, slots, hasher: RandomState::default() };
        for (index, entry) in (0..).zip(&names.entries) {
            if let Err(free) = names.probe(entry.head, entry.name.as_bytes()) {
                names.slots[free] = index;
            }
        }
        names
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.probe(head(name), name.as_bytes()).ok()
    }

    #[inline(always)]
    pub fn find(&self, scanner: &Scanner<'_>, text: Text<'_>) -> Option<usize> {
        if text.escaped {
            return text.with_decoded(|name| self.get(name));
        }
        self.probe(head_in_place(scanner, text), text.raw_bytes()).ok()
    }

    /// Looks up the lower-case form of the text.
    pub fn find_lowercase(&self, scanner: &Scanner<'_>, text: Text<'_>) -> Option<usize> {
        let head = head_in_place(scanner, text).to_le_bytes();
        if text.escaped || text.raw_len() > HEAD || !head.is_ascii() {
            return text.with_lowercase(|name| self.get(name));
        }
        self.probe(u128::from_le_bytes(head.map(|byte| byte.to_ascii_lowercase())), text.raw_bytes()).ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.name)
    }

    /// The name's index, or else the free slot that would be its own.
    #[inline(always)]
    fn probe(&self, head: u128, name: &[u8]) -> Result<usize, usize> {
        let long = name.len() > HEAD;
        let mut slot = if long { self.hasher.hash_one(name) } else { self.hasher.hash_one(head) } as usize;
        loop {
            slot &= self.slots.len() - 1;
            let index = self.slots[slot] as usize;
            let entry = self.entries.get(index).ok_or(slot)?;
            if entry.head == head
                && entry.name.len() == name.len()
                && (!long || entry.name.as_bytes() == name)
            {
                return Ok(index);
            }
            slot += 1;
        }
    }
}

fn head(name: &str) -> u128 {
    let mut head = [0; HEAD];
    let length = name.len().min(HEAD);
    head[..length].copy_from_slice(&name.as_bytes()[..length]);
    u128::from_le_bytes(head)
}

#[inline(always)]
fn head_in_place(scanner: &Scanner<'_>, text: Text<'_>) -> u128 {
    static MASKS: [u128; HEAD + 1] = {
        let (mut masks, mut length) = ([u128::MAX; HEAD + 1], 0);
        while length < HEAD {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    let (halves, _) = scanner.window(text.start + 1).as_chunks();
    u128::from_le_bytes(halves[0]) & MASKS[text.raw_len().min(HEAD)]
}
