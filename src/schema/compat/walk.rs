//! Comparing two graphs of types that may share parts and contain themselves.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::{Incompatibility, Outcome, refuse};

/// Keeps the recursion within a thread's stack.
const MAX_DEPTH: usize = 200;
/// Alternatives can multiply the pairs to compare without end.
const MAX_COMPARISONS: usize = 500_000;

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
            return refuse(
                "cannot be proved compatible: the schemas are too deep or too intricate to compare",
            );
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
