//! proto2's required fields.
//!
//! A singular message may arrive in several parts, which parsers merge, and a later member of a
//! oneof discards an earlier one. The first pass only notes that some part lacks a field. Whether
//! that matters is settled here, at more cost.

use std::collections::HashMap;

use super::{Action, Message, Span, Walk};
use crate::validate::{Reason, Violation};

/// The required fields met in one part of a message, by rank.
#[derive(Default)]
pub(super) struct Seen {
    first_64: u64,
    /// The rest count only in order, which is how writers put them.
    further: u32,
}

impl Seen {
    #[inline(always)]
    pub(super) fn add<const REQUIRED: bool>(&mut self, rank: u32) {
        if REQUIRED {
            self.first_64 |= 1u64.unbounded_shl(rank);
            self.further += u32::from(rank == u64::BITS + self.further);
        }
    }

    #[inline(always)]
    pub(super) fn has_all(&self, count: usize) -> bool {
        (self.first_64.trailing_ones() + self.further) as usize == count
    }
}

impl Walk<'_> {
    /// Checks the required fields of the message that `parts` merge into, and of those inside it.
    #[cold]
    pub(super) fn merged(&self, id: u32, parts: &[Span]) -> Result<(), Violation> {
        let message = &self.messages[id as usize];
        let (numbers, spans) = self.surviving(message, parts)?;
        let mut start = 0;
        for run in numbers.chunk_by(|a, b| a == b) {
            let (number, parts) = (u64::from(run[0]), &spans[start..start + run.len()]);
            start += run.len();
            let Some(field) = message.field(number) else { continue };
            let child = message.slot(number << 3).child;
            let checked = if field.repeated {
                let check = |(index, part): (usize, &Span)| {
                    self.merged(child, &[*part]).map_err(|v| v.in_item(index))
                };
                parts.iter().enumerate().try_for_each(check)
            } else {
                self.merged(child, parts)
            };
            checked.map_err(|violation| violation.in_field(&field.name))?;
        }
        Ok(())
    }

    /// The nested messages that a parser would keep, sorted by field number, if no field is missing.
    fn surviving(&self, message: &Message, parts: &[Span]) -> Result<(Vec<u32>, Vec<Span>), Violation> {
        let mut present = vec![false; message.required.len()];
        let mut nested = Vec::new();
        // The member that each oneof holds, and the offset from which it has.
        let mut chosen = HashMap::new();
        for (number, span) in parts.iter().flat_map(|&part| self.occurrences(part)) {
            let (Some(field), slot) = (message.field(number), message.slot(number << 3)) else { continue };
            if let Some(present) = present.get_mut(slot.rank as usize) {
                *present = true;
            }
            if let Some(oneof) = field.oneof
                && chosen.get(&oneof).is_none_or(|&(member, _)| member != number)
            {
                chosen.insert(oneof, (number, span.at));
            }
            if slot.actions.iter().any(|action| matches!(action, Action::Message | Action::Group)) {
                nested.push((field, span));
            }
        }
        let missing = present.iter().position(|&present| !present);
        if let Some(field) = missing.and_then(|rank| message.field(message.required[rank].into())) {
            let violation = Violation::expected(Reason::MissingField, field.kind, "no such field");
            return Err(violation.in_field(&field.name));
        }
        nested.retain(|(field, span)| field.oneof.is_none_or(|oneof| span.at >= chosen[&oneof].1));
        nested.sort_by_key(|(field, _)| field.number);
        Ok(nested.into_iter().map(|(field, span)| (field.number, span)).unzip())
    }
}
