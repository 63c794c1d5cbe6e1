//! The fastest peer: jsonschema reading a simd-json tape, with every buffer reused.

use std::borrow::Cow;
use std::cell::RefCell;

use jsonschema::json::{Array, Json, Node, NodeIdentity, Object};
use jsonschema::{JsonType, Validator};
use serde_json::{Number, Value};
use simd_json::{Buffers, Node as Token, StaticNode, Tape};

pub struct Peer {
    validator: Validator<SimdJson>,
    scratch: RefCell<(Vec<u8>, Buffers, Option<Tape<'static>>)>,
}

impl Peer {
    pub fn new(schema: &Value) -> Self {
        Self { validator: jsonschema::options_for().build(schema).unwrap(), scratch: RefCell::default() }
    }

    pub fn accepts(&self, payload: &[u8]) -> bool {
        self.with_tape(payload, |root| self.validator.is_valid(root))
    }

    /// Finds the first error, and puts it into words.
    pub fn explains(&self, payload: &[u8]) -> bool {
        self.with_tape(payload, |root| {
            let words = self
                .validator
                .validate(root)
                .map_err(|it| format!("{}: {}", it.instance_path(), it.masked()));
            std::hint::black_box(words).is_err()
        })
    }

    fn with_tape(&self, payload: &[u8], judge: impl FnOnce(Cursor<'_>) -> bool) -> bool {
        // simd-json unescapes in place, and a proxy must forward the bytes that it got.
        let (copy, buffers, spare) = &mut *self.scratch.borrow_mut();
        payload.clone_into(copy);
        let mut tape = spare.take().unwrap_or_else(Tape::null).reset();
        let verdict = simd_json::fill_tape(copy, buffers, &mut tape).is_ok() && judge(Cursor(&tape.0));
        *spare = Some(tape.reset());
        verdict
    }
}

struct SimdJson;

/// The tape from one value on.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [Token<'a>]);

/// The values that a container holds.
#[derive(Clone, Copy)]
struct Children<'a> {
    next: Cursor<'a>,
    left: usize,
}

struct Members<'a>(Children<'a>);

impl Json for SimdJson {
    type Node<'a> = Cursor<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    // A look-up is a pass over the members.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, visit: impl FnOnce(Cursor<'_>) -> T) -> T {
        visit(Cursor(&[Token::String(string)]))
    }
}

impl<'a> Node<'a, SimdJson> for Cursor<'a> {
    type Object = Children<'a>;
    type Array = Children<'a>;
    type Number = Number;

    fn as_object(&self) -> Option<Children<'a>> {
        let Token::Object { len, .. } = self.0[0] else { return None };
        Some(Children { next: Cursor(&self.0[1..]), left: len })
    }

    fn as_array(&self) -> Option<Children<'a>> {
        let Token::Array { len, .. } = self.0[0] else { return None };
        Some(Children { next: Cursor(&self.0[1..]), left: len })
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        if let Token::String(text) = self.0[0] { Some(text.into()) } else { None }
    }

    fn as_number(&self) -> Option<Number> {
        match self.0[0] {
            Token::Static(StaticNode::I64(number)) => Some(number.into()),
            Token::Static(StaticNode::U64(number)) => Some(number.into()),
            Token::Static(StaticNode::F64(number)) => Number::from_f64(number),
            _ => None,
        }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Token::Static(StaticNode::Bool(truth)) = self.0[0] { Some(truth) } else { None }
    }

    fn is_null(&self) -> bool {
        matches!(self.0[0], Token::Static(StaticNode::Null))
    }

    fn json_type(&self) -> JsonType {
        match self.0[0] {
            Token::String(_) => JsonType::String,
            Token::Object { .. } => JsonType::Object,
            Token::Array { .. } => JsonType::Array,
            Token::Static(StaticNode::Null) => JsonType::Null,
            Token::Static(StaticNode::Bool(_)) => JsonType::Boolean,
            Token::Static(_) => JsonType::Number,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match self.0[0] {
            Token::String(text) => expected == text,
            _ => jsonschema::json::cmp::equal(&self.to_value(), expected),
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        let value = if let Some(object) = self.as_object() {
            Members(object).map(|(key, value)| (key, value.to_value().into_owned())).collect()
        } else if let Some(items) = self.as_array() {
            items.map(|item| item.to_value().into_owned()).collect()
        } else {
            let scalar = self.as_string().map(Value::from).or(self.as_number().map(Value::from));
            scalar.unwrap_or(self.as_boolean().into())
        };
        Cow::Owned(value)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(self.0.as_ptr().addr()))
    }
}

impl<'a> Object<'a, SimdJson> for Children<'a> {
    type Node = Cursor<'a>;
    type MemberName = &'a str;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        self.left
    }

    fn get(&self, key: &Box<str>) -> Option<Cursor<'a>> {
        Members(*self).find(|(name, _)| *name == &**key).map(|(_, value)| value)
    }

    fn members(&self) -> Members<'a> {
        Members(*self)
    }
}

impl<'a> Array<'a, SimdJson> for Children<'a> {
    type Node = Cursor<'a>;
    type ElementsIter = Self;

    fn len(&self) -> usize {
        self.left
    }

    fn elements(&self) -> Self {
        *self
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Cursor<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cursor<'a>> {
        self.left = self.left.checked_sub(1)?;
        let inner = if let Token::Object { count, .. } | Token::Array { count, .. } = self.next.0[0] {
            count
        } else {
            0
        };
        let after = Cursor(&self.next.0[1 + inner..]);
        Some(std::mem::replace(&mut self.next, after))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Cursor<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let [Token::String(key), rest @ ..] = self.0.next.0 else { return None };
        self.0.next = Cursor(rest);
        Some((key, self.0.next()?))
    }
}
