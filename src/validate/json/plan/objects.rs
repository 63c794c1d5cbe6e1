//! What an object must be.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::hints::{Hints, key_bit};
use super::{ANYTHING, Count, NOTHING, Names, NodeId, Pattern, Rule};
use crate::validate::json::scanner::{WINDOW, Window, halves};

#[derive(Debug)]
pub struct ObjectRule {
    pub fields: Vec<Field>,
    /// The fields' names, in their order.
    pub names: Names,
    pub hints: Hints,
    /// The [`key_bit`] of each field.
    pub key_bits: u64,
    /// How many fields are required.
    pub required: usize,
    /// The field that is likely to come first.
    pub first: AtomicUsize,
    /// Lower-case names that may stand for a field, in any letter case, and the index of each one's field.
    pub other_names: Option<(Names, Vec<usize>)>,
    /// For an undeclared member, by its key.
    pub patterns: Vec<(Arc<Pattern>, NodeId)>,
    /// For an undeclared member that no pattern matches.
    pub others: NodeId,
    /// For the key of an undeclared member.
    pub keys: NodeId,
    pub count: Count,
}

#[derive(Debug)]
pub struct Field {
    /// `"name":`, if it needs no escape and fits a window.
    opening: Window,
    /// Marks the bytes of the window that lie past `opening`.
    ignored: Window,
    pub opening_len: usize,
    pub node: NodeId,
    /// The field's place among the required ones. The others all have the place after the last.
    pub place: usize,
    /// The field that is likely to come next. Producers keep to one order, but seldom the schema's.
    pub next: AtomicUsize,
    pub name: Box<str>,
}

impl ObjectRule {
    /// Takes each field's name, its node and whether it is required.
    pub fn new<'a>(fields: impl IntoIterator<Item = (&'a str, NodeId, bool)>, others: NodeId) -> Self {
        let declared: Vec<_> = fields.into_iter().collect();
        let required = declared.iter().filter(|(_, _, required)| *required).count();
        let mut places = 0..required;
        let fields = (1..).zip(&declared).map(|(next, &(name, node, is_required))| {
            let place = if is_required { places.next() } else { None };
            Field::new(name, node, place.unwrap_or(required), next)
        });
        let fields: Vec<_> = fields.collect();
        Self {
            hints: Hints::new(&Vec::from_iter(fields.iter().map(|field| field.opening))),
            key_bits: fields.iter().fold(0, |bits, field| bits | field.key_bit()),
            fields,
            names: Names::new(declared.iter().map(|(name, ..)| *name)),
            required,
            first: AtomicUsize::new(0),
            other_names: None,
            patterns: Vec::new(),
            others,
            keys: ANYTHING,
            count: Count::ANY,
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.names.get(name).map(|index| &self.fields[index])
    }

    pub fn requires(&self, field: &Field) -> bool {
        field.place < self.required
    }

    /// Whether any undeclared member passes.
    pub fn is_open(&self) -> bool {
        self.patterns.is_empty() && self.others == ANYTHING && self.keys == ANYTHING
    }

    /// Whether `others` is all that an undeclared member must meet.
    #[inline(always)]
    pub fn is_map(&self) -> bool {
        self.other_names.is_none()
            && self.patterns.is_empty()
            && self.keys == ANYTHING
            && self.others != NOTHING
    }

    /// Whether it asks nothing of other members, and its required fields fit one word.
    #[inline]
    pub fn minds_only_fields(&self) -> bool {
        self.is_open() && self.other_names.is_none() && self.count == Count::ANY && self.required < 64
    }

    pub fn into_rule(self) -> Rule {
        if self.fields.is_empty() && self.minds_only_fields() {
            Rule::Always
        } else {
            Rule::Object(Arc::new(self))
        }
    }
}

impl Field {
    fn new(name: &str, node: NodeId, place: usize, next: usize) -> Self {
        let text = format!("\"{name}\":");
        // No UTF-8 text holds this byte, so an opening that keeps it is never found.
        let (mut opening, mut ignored) = ([0xFF; WINDOW], [0; WINDOW]);
        if text.len() <= WINDOW && !name.contains(|next| next < ' ' || next == '"' || next == '\\') {
            opening[..text.len()].copy_from_slice(text.as_bytes());
            ignored[text.len()..].fill(0xFF);
        }
        Self { opening, ignored, opening_len: text.len(), node, place, next: next.into(), name: name.into() }
    }

    fn key_bit(&self) -> u64 {
        if self.opening[0] == b'"' { key_bit(&self.opening) } else { u64::MAX }
    }

    /// Whether the window starts with this field's key and a colon.
    #[inline(always)]
    pub fn opens(&self, window: &Window) -> bool {
        let (window, opening, ignored) = (halves(window), halves(&self.opening), halves(&self.ignored));
        let equal = |half: usize| window[half].simd_eq(opening[half]) | ignored[half];
        (equal(0) & equal(1)).to_bitmask() == 0xFFFF
    }
}
