//! A plan reads a value again for each condition on it, whereas the jsonschema crate indexes the text once.
//! This tells when a schema's messages are of the kind for which that is faster.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// A walk is slow if it reads its text again more than this many times.
const MAX_REREADINGS: usize = 2;
/// What the crate spends on any message, in the time that we take to read a byte.
const SET_UP_COST: usize = 256;
/// A slow walk adds two to the score, and any other takes one off.
const DECIDING_SCORE: u32 = 16;
/// How many messages then go to the crate first, before the plan gets another chance.
const TURNS: u32 = 4096;

/// Updates may be lost between threads: they only ever move a choice between two equal verdicts.
#[derive(Debug, Default)]
pub struct Preference {
    score: AtomicU32,
    turns: AtomicU32,
}

impl Preference {
    #[inline]
    pub fn note_walk(&self, length: usize, reread: usize) {
        let before = self.score.load(Relaxed);
        let score = if reread > MAX_REREADINGS * length + SET_UP_COST {
            before + 2
        } else {
            before.saturating_sub(1)
        };
        if score >= DECIDING_SCORE {
            self.turns.store(TURNS, Relaxed);
            self.score.store(0, Relaxed);
        } else if score != before {
            self.score.store(score, Relaxed);
        }
    }

    #[inline]
    pub fn take_turn(&self) -> bool {
        self.turns.load(Relaxed).checked_sub(1).inspect(|left| self.turns.store(*left, Relaxed)).is_some()
    }
}
