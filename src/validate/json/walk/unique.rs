//! Shows that an array's items differ without decoding them.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use crate::validate::json::scanner::{Flaw, Kind, Scanner};
use crate::validate::json::survey::KeyFilter;

/// Deeper items are decoded instead, which spares the stack.
const MAX_LEVELS: usize = 16;

/// The array's end, if no two items have the same hash. `None` says nothing.
pub fn plainly_unique(scanner: &Scanner<'_>, start: usize, levels: usize) -> Option<usize> {
    let hasher = Hasher { scanner, state: RandomState::default() };
    let (mut hashes, levels) = (SmallVec::<[u64; 64]>::new(), levels.checked_sub(1)?.min(MAX_LEVELS));
    let end = scanner.each_item(start, |at| hasher.value(at, levels, |hash| hashes.push(hash))).ok()?;
    hashes.sort_unstable();
    hashes.windows(2).all(|pair| pair[0] != pair[1]).then_some(end)
}

/// Gives equal values the same hash, however they are spelt.
struct Hasher<'s, 'a> {
    scanner: &'s Scanner<'a>,
    state: RandomState,
}

impl Hasher<'_, '_> {
    fn value(&self, at: usize, levels: usize, take: impl FnOnce(u64)) -> Result<usize, Flaw> {
        self.hash(at, levels).map(|(hash, end)| {
            take(hash);
            end
        })
    }

    fn hash(&self, at: usize, levels: usize) -> Result<(u64, usize), Flaw> {
        let (scanner, kind) = (self.scanner, self.scanner.kind(at)?);
        let (mut hash, inside) = (kind as u64, levels.checked_sub(1).ok_or(Flaw(at)));
        let end = match kind {
            Kind::String => {
                let text = scanner.string(at)?;
                hash = text.hash_with(&self.state);
                text.end
            }
            Kind::Number => {
                let number = scanner.number(at)?;
                // Adding zero takes the sign off a negative zero.
                hash = (number.as_f64() + 0.0).to_bits();
                number.end
            }
            Kind::Array => {
                let levels = inside?;
                scanner.each_item(at, |at| {
                    self.value(at, levels, |item| hash = self.state.hash_one((hash, item)))
                })?
            }
            Kind::Object => {
                let (levels, mut keys) = (inside?, KeyFilter::default());
                scanner.each_member(at, |key, at| {
                    let key = key.hash_with(&self.state);
                    if keys.may_repeat(key) {
                        return Err(Flaw(at));
                    }
                    self.value(at, levels, |value| {
                        hash = hash.wrapping_add(self.state.hash_one((key, value)))
                    })
                })?
            }
            _ => scanner.skip(at)?,
        };
        Ok((hash, end))
    }
}
