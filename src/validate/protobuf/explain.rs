//! Says what is wrong with a field, once the fast check has refused it.

use super::{Action, Message, Span, Walk};
use crate::validate::scan::{not_utf8, unreadable};
use crate::validate::{Reason, Violation};
use crate::wire::{ReadError, Reader};

const WIRE_TYPES: [&str; 6] = [
    "a varint",
    "a 64-bit value",
    "a length-delimited value",
    "a group",
    "the end of a group",
    "a 32-bit value",
];

impl Walk<'_> {
    /// For the field at `at` in the message that `span` starts. `inner` is the failure inside its value.
    #[cold]
    #[inline(never)]
    pub(super) fn explain(
        &self,
        message: &Message,
        span: Span,
        at: usize,
        inner: Option<Violation>,
    ) -> Violation {
        let mut reader = Reader::new(&self.data[at..span.end]);
        let tag = match reader.varint() {
            Ok(tag) => tag,
            Err(error) => return unreadable(error, "a field's tag"),
        };
        if let Some(found) = fault_in_tag(tag) {
            return Violation::expected(Reason::Malformed, "a field's tag", found);
        }
        let (number, wire_type) = (tag >> 3, (tag & 7) as usize);
        let field = message.field(number);
        let action = message.slot(tag).actions[wire_type];
        let violation = inner.unwrap_or_else(|| match (action, field) {
            (Action::Refuse, Some(field)) => {
                Violation::expected(Reason::WrongType, field.kind, WIRE_TYPES[wire_type])
            }
            (Action::Refuse, None) => Violation::expected(
                Reason::UnknownField,
                "a declared field",
                format!("field number {number}"),
            ),
            _ => fault_in_value(action, reader, field.map_or(WIRE_TYPES[wire_type], |field| field.kind)),
        });
        match field {
            Some(field)
                if field.repeated && matches!(action, Action::Message | Action::Group | Action::Text) =>
            {
                let earlier =
                    self.occurrences(Span { end: at, ..span }).filter(|&(other, _)| other == number);
                violation.in_item(earlier.count()).in_field(&field.name)
            }
            Some(field) => violation.in_field(&field.name),
            None => violation,
        }
    }
}

#[cold]
pub(super) fn unclosed_group() -> Violation {
    unreadable(ReadError::Truncated, "the end of a group")
}

fn fault_in_tag(tag: u64) -> Option<&'static str> {
    match (tag >> 3, tag & 7) {
        (0, _) => Some("field number 0"),
        (0x2000_0000.., _) => Some("a field number of more than 29 bits"),
        (_, super::END_GROUP) => Some("the end of a group that is not open"),
        (_, 6 | 7) => Some("a wire type that does not exist"),
        _ => None,
    }
}

fn fault_in_value(action: Action, mut reader: Reader<'_>, expected: &str) -> Violation {
    let found = match action {
        Action::Fixed32 | Action::Fixed64 => Err(ReadError::Truncated),
        Action::Varint => reader.varint().map(drop),
        _ => {
            reader.varint().and_then(|length| reader.take(length.try_into().unwrap_or(usize::MAX))).map(drop)
        }
    };
    match found {
        Err(error) => unreadable(error, expected),
        Ok(()) if action == Action::Text => not_utf8(),
        Ok(()) => Violation::expected(
            Reason::Malformed,
            format!("packed values, each {expected}"),
            "one that is cut short or too long",
        ),
    }
}
