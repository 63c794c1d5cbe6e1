//! Tells from a key's first bytes which field it probably names, before its end is known.

use crate::validate::json::scanner::Window;

const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
const SLOTS_PER_NAME: usize = 4;
/// How many multipliers are tried for one under which no two names share a slot.
const TRIES: u32 = 12;

#[derive(Debug)]
pub struct Hints {
    slots: Box<[u32]>,
    multiplier: u64,
    shift: u32,
}

impl Hints {
    /// Takes the window at each field's key.
    pub fn new(keys: &[Window]) -> Self {
        let size = (keys.len() * SLOTS_PER_NAME).next_power_of_two().max(2);
        let mut hints = Self { slots: vec![u32::MAX; size].into(), multiplier: 0, shift: 64 - size.ilog2() };
        for attempt in 1..=TRIES {
            hints.multiplier = MULTIPLIER.wrapping_pow(attempt);
            hints.slots.fill(u32::MAX);
            let mut apart = true;
            for (index, key) in (0..).zip(keys) {
                let other = std::mem::replace(&mut hints.slots[hints.slot(key)], index);
                apart &= keys.get(other as usize).is_none_or(|other| start(other) == start(key));
            }
            if apart {
                break;
            }
        }
        hints
    }

    /// A field's index, which may be wrong or out of range.
    #[inline(always)]
    pub fn get(&self, key: &Window) -> usize {
        self.slots[self.slot(key)] as usize
    }

    #[inline(always)]
    fn slot(&self, key: &Window) -> usize {
        (start(key).wrapping_mul(self.multiplier) >> self.shift) as usize
    }
}

/// One bit of 64 for a key that has no escapes. Keys with different bits differ.
#[inline(always)]
pub fn key_bit(key: &Window) -> u64 {
    1 << (start(key).wrapping_mul(MULTIPLIER) >> 58)
}

/// The eight bytes after the opening quote, less any after the closing one.
#[inline(always)]
fn start(key: &Window) -> u64 {
    const EACH: u64 = u64::MAX / 0xFF;
    let word = u64::from_le_bytes(key[1..].as_chunks().0[0]);
    let others = word ^ (EACH * u64::from(b'"'));
    let quotes = others.wrapping_sub(EACH) & !others & (EACH << 7);
    word & (quotes ^ quotes.wrapping_sub(1))
}
