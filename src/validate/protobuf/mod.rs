//! Protobuf's wire format.

mod compile;
mod explain;
mod required;

use std::cell::Cell;

use prost_reflect::MessageDescriptor;

use super::scan::{self, BITS_64};
use super::{MAX_DEPTH, Strictness, Violation};

/// A message type and those that it holds, as tables from a tag to the check of its value.
#[derive(Debug)]
pub struct ProtobufValidator {
    /// Starts with [`OPAQUE`] and [`ROOT`].
    messages: Vec<Message>,
    has_required: bool,
}

/// A message of which nothing is known but the wire format, as in an unknown group.
const OPAQUE: u32 = 0;
const ROOT: u32 = 1;

const START_GROUP: u64 = 3;
const END_GROUP: u64 = 4;

#[derive(Debug)]
struct Message {
    /// By field number, for the low numbers.
    dense: Box<[Slot]>,
    /// The other fields, sorted by number.
    sparse: Box<[(u32, Slot)]>,
    unknown: Slot,
    /// The numbers of the required fields, in order.
    required: Box<[u32]>,
    /// Sorted by number. Only explanations read them.
    fields: Box<[Field]>,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    /// By wire type.
    actions: [Action; 8],
    /// The type of a message or a group.
    child: u32,
    /// The field's place in [`Message::required`], or [`NOT_REQUIRED`].
    rank: u32,
}

const NOT_REQUIRED: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Action {
    Varint,
    Fixed32,
    Fixed64,
    Bytes,
    Text,
    Message,
    PackedVarints,
    Packed32,
    Packed64,
    Group,

    Refuse,
}

#[derive(Debug)]
struct Field {
    number: u32,
    name: Box<str>,
    kind: &'static str,
    repeated: bool,
    oneof: Option<u32>,
}

impl ProtobufValidator {
    pub fn new(root: &MessageDescriptor, strictness: Strictness) -> Self {
        compile::compile(root, strictness)
    }

    #[inline]
    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        let walk = Walk { messages: &self.messages, data: payload, incomplete: Cell::new(false) };
        let whole = Span { at: 0, end: payload.len() };
        if !self.has_required {
            return walk.message::<false>(ROOT, whole, 0, 1).map(drop);
        }
        walk.message::<true>(ROOT, whole, 0, 1)?;
        if walk.incomplete.get() { walk.merged(ROOT, &[whole]) } else { Ok(()) }
    }
}

impl Message {
    #[inline(always)]
    fn slot(&self, tag: u64) -> &Slot {
        self.dense.get((tag >> 3) as usize).unwrap_or_else(|| self.sparse_slot(tag))
    }

    fn sparse_slot(&self, tag: u64) -> &Slot {
        let Ok(tag) = u32::try_from(tag) else { return &compile::INVALID };
        let found = self.sparse.binary_search_by_key(&(tag >> 3), |&(number, _)| number);
        found.map_or(&self.unknown, |index| &self.sparse[index].1)
    }

    fn field(&self, number: u64) -> Option<&Field> {
        let found = self.fields.binary_search_by_key(&number, |field| field.number.into());
        found.ok().map(|index| &self.fields[index])
    }
}

/// A position, and the end of the message that it is in.
#[derive(Debug, Clone, Copy)]
struct Span {
    at: usize,
    end: usize,
}

struct Walk<'a> {
    messages: &'a [Message],
    data: &'a [u8],
    /// Some message lacked a required field, which another part of it may yet supply.
    incomplete: Cell<bool>,
}

impl Walk<'_> {
    /// Checks fields up to the span's end or, if `closing` is not 0, up to that tag. Gives the offset reached.
    fn message<const REQUIRED: bool>(
        &self,
        id: u32,
        span: Span,
        closing: u32,
        depth: usize,
    ) -> Result<usize, Violation> {
        if depth > MAX_DEPTH {
            return Err(Violation::too_deep());
        }
        let message = &self.messages[id as usize];
        let Span { mut at, end } = span;
        let mut seen = required::Seen::default();
        let mut open = closing != 0;
        while at < end {
            let Some((tag, start)) = scan::varint(self.data, at) else {
                return Err(self.explain(message, span, at, None));
            };
            let slot = message.slot(tag);
            at = match self.value::<REQUIRED>(slot, tag, Span { at: start, end }, depth) {
                Ok(next) if next <= end => next,
                Err(None) if open && tag == u64::from(closing) && start <= end => {
                    (at, open) = (start, false);
                    break;
                }
                failed => return Err(self.explain(message, span, at, failed.err().flatten())),
            };
            if REQUIRED {
                seen.add(slot.rank);
            }
        }
        if open {
            return Err(explain::unclosed_group());
        }
        if REQUIRED && !seen.has_all(message.required.len()) {
            self.incomplete.set(true);
        }
        Ok(at)
    }

    /// The offset after a field's value, which may be past the span. Only a nested message's
    /// failure comes explained.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value<const REQUIRED: bool>(
        &self,
        slot: &Slot,
        tag: u64,
        span: Span,
        depth: usize,
    ) -> Result<usize, Option<Violation>> {
        match slot.actions[(tag & 7) as usize] {
            Action::Message => {
                let body = self.body(span).ok_or(None)?;
                self.message::<REQUIRED>(slot.child, body, 0, depth + 1)?;
                Ok(body.end)
            }
            Action::Group => {
                let closing = (tag - START_GROUP + END_GROUP) as u32;
                Ok(self.message::<REQUIRED>(slot.child, span, closing, depth + 1)?)
            }
            action => self.scalar(action, span).ok_or(None),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&self, action: Action, span: Span) -> Option<usize> {
        let data = self.data;
        let body = match action {
            Action::Varint => return scan::skip_varint(data, span.at, BITS_64),
            Action::Fixed32 => return Some(span.at + 4),
            Action::Fixed64 => return Some(span.at + 8),
            Action::Bytes => self.body(span),
            Action::Text => self.body(span).filter(|body| scan::is_text(data, body.at, body.end)),
            Action::PackedVarints => {
                self.body(span).filter(|body| scan::is_packed_varints(data, body.at, body.end))
            }
            Action::Packed32 => self.body(span).filter(|body| (body.end - body.at) % 4 == 0),
            Action::Packed64 => self.body(span).filter(|body| (body.end - body.at) % 8 == 0),
            Action::Message | Action::Group | Action::Refuse => None,
        };
        body.map(|body| body.end)
    }

    /// The bytes that follow their length.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn body(&self, span: Span) -> Option<Span> {
        let (length, at) = scan::varint(self.data, span.at)?;
        let end = at.checked_add(usize::try_from(length).ok()?)?;
        (end <= span.end).then_some(Span { at, end })
    }

    /// The number and the bytes of each field in a span that has been checked.
    fn occurrences(&self, mut span: Span) -> impl Iterator<Item = (u64, Span)> {
        let any_field = &self.messages[OPAQUE as usize].unknown;
        std::iter::from_fn(move || {
            let (tag, at) = scan::varint(&self.data[..span.end], span.at)?;
            let rest = Span { at, ..span };
            span.at = self.value::<false>(any_field, tag, rest, 0).ok()?;
            let delimited = any_field.actions[(tag & 7) as usize] == Action::Bytes;
            Some((tag >> 3, if delimited { self.body(rest)? } else { Span { at, end: span.at } }))
        })
    }
}
