//! Nullable scalars, with no branch on whether they are null.
//!
//! No processor can predict that, and a wrong guess costs as much as checking five fields.

use std::hint::select_unpredictable;

use super::Op;
use crate::validate::scan;

/// The end of a union of null and `op`, where `null` is null's index. `None` leaves the verdict open.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn skip(op: &Op, null: u8, data: &[u8], at: usize) -> Option<usize> {
    let branch = data.get(at).filter(|&&branch| branch | 2 == 2)? >> 1;
    let present = branch != null;
    let start = at + 1;
    let end = match *op {
        Op::String => {
            let length = select_unpredictable(present, data[start.min(data.len() - 1)], 0);
            let start = start + usize::from(present);
            let end = start + usize::from(length >> 1);
            (length & 0x81 == 0 && end <= data.len() && scan::is_text(data, start, end)).then_some(end)?
        }
        Op::Skip(size) => start + select_unpredictable(present, size as usize, 0),
        // For a null, the branch's own byte is read as the varint.
        Op::Int => scan::skip_varint(data, at + usize::from(present), scan::BITS_32)?,
        Op::Long => scan::skip_varint(data, at + usize::from(present), scan::BITS_64)?,
        _ => return None,
    };
    (end <= data.len()).then_some(end)
}
