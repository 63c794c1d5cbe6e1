//! Protobuf's wire format.

mod compile;
mod explain;
mod required;

use std::cell::Cell;

use prost_reflect::MessageDescriptor;

use required::Seen;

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
        if self.has_required { self.walk::<true>(payload) } else { self.walk::<false>(payload) }
    }

    #[inline(always)]
    fn walk<const REQUIRED: bool>(&self, payload: &[u8]) -> Result<(), Violation> {
        let walk = Walk { messages: &self.messages, data: payload, incomplete: Cell::new(false) };
        let whole = Span { at: 0, end: payload.len() };
        walk.message::<REQUIRED>(ROOT, whole, 0, 1)?;
        if walk.incomplete.get() { walk.merged(ROOT, &[whole]) } else { Ok(()) }
    }
}

impl Message {
    #[inline(always)]
    fn slot(&self, tag: u64) -> &Slot {
        self.dense.get((tag >> 3) as usize).unwrap_or_else(|| self.sparse_slot(tag))
    }

    #[inline(never)]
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
    // Without optimisation, inlining would only swell the frames of a deep recursion.
    #[cfg_attr(not(debug_assertions), inline(always))]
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
        let mut seen = Seen::default();
        let mut at = scalar_fields::<REQUIRED>(&message.dense, self.data, span, &mut seen);
        if at < span.end || closing != 0 {
            at = self.other_fields::<REQUIRED>(message, span, at, closing, depth, &mut seen)?;
        }
        if REQUIRED && !seen.has_all(message.required.len()) {
            self.incomplete.set(true);
        }
        Ok(at)
    }

    /// Goes on from `at`, where [`scalar_fields`] has stopped.
    #[inline(never)]
    fn other_fields<const REQUIRED: bool>(
        &self,
        message: &Message,
        span: Span,
        mut at: usize,
        closing: u32,
        depth: usize,
        seen: &mut Seen,
    ) -> Result<usize, Violation> {
        while at < span.end {
            let fail = |inner| self.explain(message, span, at, inner);
            let (tag, start) = scan::varint(&self.data[..span.end], at).ok_or_else(|| fail(None))?;
            if closing != 0 && tag == u64::from(closing) {
                return Ok(start);
            }
            let slot = message.slot(tag);
            let next = self.value::<REQUIRED>(slot, tag, Span { at: start, ..span }, depth).map_err(fail)?;
            seen.add::<REQUIRED>(slot.rank);
            at = scalar_fields::<REQUIRED>(&message.dense, self.data, Span { at: next, ..span }, seen);
        }
        if closing == 0 { Ok(at) } else { Err(explain::unclosed_group()) }
    }

    /// The offset after a field's value. Only a nested message's failure comes explained.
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
                let body = body(self.data, span).ok_or(None)?;
                self.message::<REQUIRED>(slot.child, body, 0, depth + 1)?;
                Ok(body.end)
            }
            Action::Group => {
                let closing = (tag - START_GROUP + END_GROUP) as u32;
                Ok(self.message::<REQUIRED>(slot.child, span, closing, depth + 1)?)
            }
            action => scalar(action, self.data, span).ok_or(None),
        }
    }

    /// The number and the bytes of each field in a span that has been checked.
    fn occurrences(&self, mut span: Span) -> impl Iterator<Item = (u64, Span)> {
        let any_field = &self.messages[OPAQUE as usize].unknown;
        std::iter::from_fn(move || {
            let (tag, at) = scan::varint(&self.data[..span.end], span.at)?;
            let rest = Span { at, ..span };
            span.at = self.value::<false>(any_field, tag, rest, 0).ok()?;
            let delimited = any_field.actions[(tag & 7) as usize] == Action::Bytes;
            Some((tag >> 3, if delimited { body(self.data, rest)? } else { Span { at, end: span.at } }))
        })
    }
}

/// Passes the valid scalar fields with low numbers that come next, and gives the offset reached.
/// Most fields are such, and a loop with no recursion in it keeps its state in registers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn scalar_fields<const REQUIRED: bool>(dense: &[Slot], data: &[u8], span: Span, seen: &mut Seen) -> usize {
    let Span { mut at, end } = span;
    while at < end
        && let Some((tag, start)) = scan::varint(data, at)
        && let Some(slot) = dense.get((tag >> 3) as usize)
        && let Some(next) = likely_scalar(slot, tag, data, Span { at: start, end })
    {
        seen.add::<REQUIRED>(slot.rank);
        at = next;
    }
    at
}

/// Tests for the commonest fields first: a wrong guess at a branch costs less than one at a jump table.
#[cfg_attr(not(debug_assertions), inline(always))]
fn likely_scalar(slot: &Slot, tag: u64, data: &[u8], span: Span) -> Option<usize> {
    match (tag & 7) as usize {
        2 if slot.actions[2] == Action::Text => scalar(Action::Text, data, span),
        0 if slot.actions[0] == Action::Varint => scalar(Action::Varint, data, span),
        1 if slot.actions[1] == Action::Fixed64 => scalar(Action::Fixed64, data, span),
        wire_type => scalar(slot.actions[wire_type], data, span),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn scalar(action: Action, data: &[u8], span: Span) -> Option<usize> {
    let within = |end: usize| (end <= span.end).then_some(end);
    let body = match action {
        Action::Varint => return within(scan::skip_varint(data, span.at, BITS_64)?),
        Action::Fixed32 => return within(span.at + 4),
        Action::Fixed64 => return within(span.at + 8),
        Action::Bytes => body(data, span),
        Action::Text => body(data, span).filter(|body| scan::is_text(data, body.at, body.end)),
        Action::PackedVarints => {
            body(data, span).filter(|body| scan::is_packed_varints(data, body.at, body.end))
        }
        Action::Packed32 => body(data, span).filter(|body| (body.end - body.at) % 4 == 0),
        Action::Packed64 => body(data, span).filter(|body| (body.end - body.at) % 8 == 0),
        Action::Message | Action::Group | Action::Refuse => None,
    };
    body.map(|body| body.end)
}

/// The bytes that follow their length.
#[cfg_attr(not(debug_assertions), inline(always))]
fn body(data: &[u8], span: Span) -> Option<Span> {
    let (length, at) = scan::varint(data, span.at)?;
    let end = at.checked_add(usize::try_from(length).ok()?)?;
    (end <= span.end).then_some(Span { at, end })
}
