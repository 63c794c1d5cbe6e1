//! Comparing two graphs of types that may share parts and contain themselves.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::{Incompatibility, Outcome, refuse};

/// Types that refer to each other can lead the walk through all of them before it returns.
const MAX_DEPTH: usize = 4000;
const STACK_BYTES: usize = MAX_DEPTH * (16 << 10);
/// Alternatives can multiply the pairs to compare without end.
const MAX_COMPARISONS: usize = 500_000;

/// Runs a walk on a stack that is deep enough for it.
pub fn with_room(walk: impl FnOnce() -> Outcome + Send) -> Outcome {
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, walk) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => refuse(format!("cannot be compared: {error}")),
        }
    })
}

pub fn too_intricate() -> Outcome {
    refuse("cannot be proved compatible: the schemas are too deep or too intricate to compare")
}

pub trait Walk {
    /// A reader's type and a writer's.
    type Pair: Clone + Eq + Hash;

    fn memo(&mut self) -> &mut Memo<Self::Pair>;

    /// Compares one pair, calling [`Walk::visit`] for its parts.
    fn compare(&mut self, pair: &Self::Pair) -> Outcome;

    /// A pair that is met again while it is being compared is assumed to hold. If it then does not, all that
    /// was concluded under that assumption is forgotten.
    fn visit(&mut self, pair: Self::Pair) -> Outcome {
        let memo = self.memo();
        if memo.held.contains(&pair) {
            return Ok(());
        }
        if let Some(refusal) = memo.failed.get(&pair) {
            return Err(refusal.clone());
        }
        memo.comparisons += 1;
        if memo.depth == MAX_DEPTH || memo.comparisons > MAX_COMPARISONS {
            return too_intricate();
        }
        let mark = memo.order.len();
        memo.held.insert(pair.clone());
        memo.order.push(pair.clone());
        memo.depth += 1;
        let outcome = self.compare(&pair);
        let memo = self.memo();
        memo.depth -= 1;
        if let Err(refusal) = &outcome {
            for assumed in memo.order.drain(mark..) {
                memo.held.remove(&assumed);
            }
            memo.failed.insert(pair, refusal.clone());
        }
        outcome
    }
}

pub struct Memo<Pair> {
    held: HashSet<Pair>,
    /// `held`, in the order of insertion.
    order: Vec<Pair>,
    failed: HashMap<Pair, Incompatibility>,
    depth: usize,
    comparisons: usize,
}

impl<Pair> Default for Memo<Pair> {
    fn default() -> Self {
        Self { held: HashSet::new(), order: Vec::new(), failed: HashMap::new(), depth: 0, comparisons: 0 }
    }
}
