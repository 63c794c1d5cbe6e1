//! A second look at a document, with no schema: its syntax, its repeated keys and the way to a position.

use std::ops::Range;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::scanner::{Flaw, Kind, Scanner, Text};
use crate::validate::{MAX_DEPTH, Reason, Violation};

#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Key(Text<'a>),
    Index(usize),
}

pub struct Survey<'s, 'a> {
    scanner: &'s Scanner<'a>,
    target: usize,
    /// The way to the target, from the inside out.
    pub steps: SmallVec<[Step<'a>; 8]>,
    /// The keys of the members that a later one with the same key replaces.
    pub replaced: Vec<Range<usize>>,
    pub depth: usize,
    /// Set if repeated keys are looked for.
    hasher: Option<RandomState>,
    /// The keys of the objects that are open.
    keys: SmallVec<[Key; 48]>,
}

#[derive(Clone, Copy)]
struct Key {
    hash: u64,
    start: usize,
}

/// A Bloom filter for the keys of one object.
#[derive(Default)]
pub struct KeyFilter([u64; 8]);

impl KeyFilter {
    /// Adds a key's hash, and tells whether it may have been added before.
    #[inline]
    pub fn may_repeat(&mut self, hash: u64) -> bool {
        let bits = [8, 16, 24].iter().fold(0, |bits, shift| bits | 1 << ((hash >> shift) % 64));
        let word = &mut self.0[hash as usize % 8];
        std::mem::replace(word, *word | bits) & bits == bits
    }
}

impl<'s, 'a> Survey<'s, 'a> {
    pub fn new(scanner: &'s Scanner<'a>, target: Option<usize>, find_repeats: bool) -> Self {
        let (target, hasher) = (target.unwrap_or(usize::MAX), find_repeats.then(RandomState::default));
        Self {
            scanner,
            target,
            steps: SmallVec::new(),
            replaced: Vec::new(),
            depth: 0,
            hasher,
            keys: SmallVec::new(),
        }
    }

    /// Fails if the text is not one JSON value.
    pub fn run(&mut self) -> Result<(), Violation> {
        let length = self.scanner.text().len();
        match self.value(self.scanner.start(), 0).map(|end| self.scanner.space(end)) {
            Ok(end) if end == length => Ok(()),
            Ok(end) => Err(Violation::new(
                Reason::TrailingBytes,
                format!("{} more bytes follow the JSON value", length - end),
            )),
            Err(Flaw(at)) => Err(self.describe(at)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize, Flaw> {
        match self.scanner.byte(at) {
            b'{' | b'[' => self.container(at, depth + 1),
            _ => self.scanner.skip_within(at, 0),
        }
    }

    fn container(&mut self, at: usize, depth: usize) -> Result<usize, Flaw> {
        self.depth = self.depth.max(depth);
        if depth > MAX_DEPTH {
            return Err(Flaw(at));
        }
        let (scanner, outer_keys, mut index) = (self.scanner, self.keys.len(), 0);
        if scanner.kind(at)? == Kind::Array {
            return scanner.each_item(at, |item| {
                index += 1;
                self.entry(Step::Index(index - 1), item, item, depth)
            });
        }
        let (mut filter, mut suspect) = (KeyFilter::default(), false);
        let end = scanner.each_member(at, |key, value| {
            if let Some(hasher) = &self.hasher {
                let hash = key.hash_with(hasher);
                suspect |= filter.may_repeat(hash);
                self.keys.push(Key { hash, start: key.start });
            }
            self.entry(Step::Key(key), key.start, value, depth)
        })?;
        if suspect {
            self.find_replaced(outer_keys)?;
        }
        self.keys.truncate(outer_keys);
        Ok(end)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn entry(&mut self, step: Step<'a>, start: usize, value: usize, depth: usize) -> Result<usize, Flaw> {
        let end = self.value(value, depth);
        if end.is_ok_and(|end| (start..end).contains(&self.target)) {
            self.steps.push(step);
        }
        end
    }

    #[cold]
    fn find_replaced(&mut self, from: usize) -> Result<(), Flaw> {
        let keys = &mut self.keys[from..];
        keys.sort_unstable_by_key(|key| (key.hash, key.start));
        for (index, key) in keys.iter().enumerate() {
            for later in keys[index + 1..].iter().take_while(|later| later.hash == key.hash) {
                let text = self.scanner.string(key.start)?;
                if text.decode() == self.scanner.string(later.start)?.decode() {
                    self.replaced.push(key.start..text.end);
                    break;
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn describe(&self, at: usize) -> Violation {
        let rest = self.scanner.text().get(at..).unwrap_or_default();
        if self.depth > MAX_DEPTH {
            Violation::new(Reason::TooDeep, format!("the value nests more than {MAX_DEPTH} levels deep"))
        } else if rest.is_empty()
            || ["true", "false", "null", "\\u"].iter().any(|word| word.starts_with(rest))
        {
            Violation::expected(Reason::Truncated, "more JSON text", "the end of the payload")
        } else if self.scanner.is_surrogate(at) {
            Violation::new(Reason::BadText, format!("a string has half of a surrogate pair at byte {at}"))
        } else if at == 0 && rest.starts_with('\u{feff}') {
            Violation::expected(Reason::Malformed, "JSON text", "a byte order mark")
        } else if self.scanner.clone().loose(true).skip_within(at, 0).is_ok()
            && self.scanner.skip_within(at, 0).is_err()
        {
            Violation::new(Reason::Malformed, format!("the number at byte {at} is not finite"))
        } else {
            Violation::new(Reason::Malformed, format!("the text is not JSON at byte {at}"))
        }
    }

    /// The text with spaces in place of each member that a later one replaces.
    pub fn without_replaced(&mut self) -> String {
        let text = self.scanner.text();
        self.replaced.sort_unstable_by_key(|key| key.start);
        let mut kept = String::with_capacity(text.len());
        for key in &self.replaced {
            // A member inside one that is already gone needs no more work.
            if key.start >= kept.len() {
                let value_end = self.scanner.colon(key.end).and_then(|value| self.scanner.skip(value));
                let comma = value_end.map_or(key.end, |end| self.scanner.space(end));
                kept.push_str(&text[kept.len()..key.start]);
                kept.extend(std::iter::repeat_n(' ', comma + 1 - key.start));
            }
        }
        let done = kept.len();
        kept + &text[done..]
    }
}
