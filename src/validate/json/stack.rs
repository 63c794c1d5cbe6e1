//! Room on the stack for checks that recurse deeply.

use crate::validate::{Reason, Violation};

/// More than one rule of ours, or one subschema in the jsonschema crate, takes.
const BYTES_PER_STEP: usize = if cfg!(debug_assertions) { 16 << 10 } else { 2 << 10 };
/// The steps that fit in half of the usual 2 MiB.
pub const STEPS_AT_HAND: usize = (1 << 20) / BYTES_PER_STEP;
pub const MAX_STEPS: usize = 1 << 14;

/// Runs `check` where `steps` fit: here, or else on a thread with a larger stack, while this one waits.
pub fn with_room(
    steps: usize,
    check: impl FnOnce() -> Result<(), Violation> + Send,
) -> Result<(), Violation> {
    if steps <= STEPS_AT_HAND {
        return check();
    }
    if steps > MAX_STEPS {
        return Err(exhausted());
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size((steps + 2 * STEPS_AT_HAND) * BYTES_PER_STEP);
        let thread = builder.spawn_scoped(scope, check).map_err(|_| exhausted())?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub fn exhausted() -> Violation {
    Violation::new(Reason::TooDeep, "the value nests too deeply to be checked against this schema")
}
