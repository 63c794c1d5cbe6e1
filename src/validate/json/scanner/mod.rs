//! Reads JSON text in place, without allocating.
//!
//! A position is a byte offset. Each reader takes the position of a value's first byte, and gives
//! the position just past its last.

mod number;
mod text;

pub use number::{Notation, Number};
use serde_json::Value;
pub use text::Text;
use wide::u8x16;

use crate::validate::MAX_DEPTH;

/// How many bytes are examined at once.
pub(super) const WINDOW: usize = 32;
/// Up to this length, a text is read faster from a copy with a window of zeros after it.
pub(super) const SHORT: usize = 7 * WINDOW;
pub(super) type Window = [u8; WINDOW];

/// The position at which the text stops being JSON, or nests past [`MAX_DEPTH`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flaw(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    True,
    False,
    Number,
    String,
    Array,
    Object,
    /// A bare `NaN`, `Infinity` or `-Infinity`, which only a loose scanner reads.
    NonFinite,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Null,
        Self::True,
        Self::False,
        Self::Number,
        Self::String,
        Self::Array,
        Self::Object,
        Self::NonFinite,
    ];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(true) => Self::True,
            Value::Bool(false) => Self::False,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::True | Self::False => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
            Self::NonFinite => "NaN or an infinity",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Scanner<'a> {
    text: &'a str,
    /// The text, and any zeros that are known to follow it.
    padded: &'a [u8],
    /// The last window of that, then zeros: a window can start anywhere.
    tail: [u8; 2 * WINDOW],
    loose: bool,
}

/// What follows an opening bracket, a member or an item.
#[derive(Clone, Copy)]
pub(super) enum Next {
    /// Another member or item starts here.
    Entry(usize),
    /// The container ends here.
    End(usize),
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self::of_padded(text, text.len())
    }

    /// Reads the first `length` bytes, which only zeros may follow.
    #[inline(always)]
    pub(super) fn of_padded(padded: &'a str, length: usize) -> Self {
        let (text, padded) = (&padded[..length], padded.as_bytes());
        let mut tail = [0; 2 * WINDOW];
        match padded.last_chunk::<WINDOW>() {
            Some(last) => tail[..WINDOW].copy_from_slice(last),
            None => tail[WINDOW - padded.len()..WINDOW].copy_from_slice(padded),
        }
        Self { text, padded, tail, loose: false }
    }

    /// Also reads [`Kind::NonFinite`], and numbers too large for a double.
    #[inline]
    pub fn loose(self, loose: bool) -> Self {
        Self { loose, ..self }
    }

    #[inline]
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The position of the outermost value.
    #[inline]
    pub fn start(&self) -> usize {
        self.space(0)
    }

    /// Judges by the first bytes alone.
    #[inline(always)]
    pub fn kind(&self, at: usize) -> Result<Kind, Flaw> {
        Ok(match self.byte(at) {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' => Kind::True,
            b'f' => Kind::False,
            b'N' | b'I' if self.loose => Kind::NonFinite,
            b'-' if self.loose && self.byte(at + 1) == b'I' => Kind::NonFinite,
            b'-' | b'0'..=b'9' => Kind::Number,
            _ => return Err(Flaw(at)),
        })
    }

    /// Passes over a value, checking its syntax.
    #[inline]
    pub fn skip(&self, at: usize) -> Result<usize, Flaw> {
        self.skip_within(at, MAX_DEPTH)
    }

    /// Calls `visit` with each member's key and the position of its value. `visit` gives the value's end.
    #[inline]
    pub fn each_member<E: From<Flaw>>(
        &self,
        at: usize,
        mut visit: impl FnMut(Text<'a>, usize) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let mut next = self.first(at, b'}');
        loop {
            match next {
                Next::End(end) => return Ok(end),
                Next::Entry(at) => {
                    let key = self.string(at)?;
                    next = self.after(visit(key, self.colon(key.end)?)?, b'}')?;
                }
            }
        }
    }

    /// Calls `visit` with the position of each item. `visit` gives the item's end.
    #[inline]
    pub fn each_item<E: From<Flaw>>(
        &self,
        at: usize,
        mut visit: impl FnMut(usize) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let mut next = self.first(at, b']');
        loop {
            match next {
                Next::End(end) => return Ok(end),
                Next::Entry(at) => next = self.after(visit(at)?, b']')?,
            }
        }
    }

    /// The position of the value of the object's first member with this name.
    pub fn find(&self, at: usize, name: &str) -> Result<Option<usize>, Flaw> {
        Ok(if let Next::Entry(value) = self.search(at, name)? { Some(value) } else { None })
    }

    /// The same, or else the object's end.
    pub(super) fn search(&self, at: usize, name: &str) -> Result<Next, Flaw> {
        let mut next = self.first(at, b'}');
        while let Next::Entry(at) = next {
            let key = self.string(at)?;
            let value = self.colon(key.end)?;
            if key.is(name) {
                return Ok(Next::Entry(value));
            }
            next = self.after(self.skip(value)?, b'}')?;
        }
        Ok(next)
    }

    /// Passes over a value that may nest `levels` deep.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn skip_within(&self, at: usize, levels: usize) -> Result<usize, Flaw> {
        match self.byte(at) {
            b'"' => Ok(self.string(at)?.end),
            b'{' | b'[' => self.skip_container(at, levels),
            _ => self.skip_bare(at),
        }
    }

    fn skip_container(&self, at: usize, levels: usize) -> Result<usize, Flaw> {
        let levels = levels.checked_sub(1).ok_or(Flaw(at))?;
        if self.byte(at) == b'{' {
            self.each_member(at, |_, value| self.skip_within(value, levels))
        } else {
            self.each_item(at, |item| self.skip_within(item, levels))
        }
    }

    /// Passes over a number or a word.
    #[inline]
    fn skip_bare(&self, at: usize) -> Result<usize, Flaw> {
        match self.kind(at)? {
            Kind::Null => self.word(at, b"null"),
            Kind::True | Kind::False => self.boolean(at),
            Kind::NonFinite => self
                .word(at, b"NaN")
                .or_else(|_| self.word(at, b"Infinity"))
                .or_else(|_| self.word(at, b"-Infinity")),
            _ => Ok(self.number(at)?.end),
        }
    }

    #[inline(always)]
    pub(super) fn word<const N: usize>(&self, at: usize, word: &[u8; N]) -> Result<usize, Flaw> {
        if self.window(at).first_chunk() == Some(word) { Ok(at + N) } else { Err(Flaw(at)) }
    }

    /// Takes no branch between the two words, which alternate at random.
    #[inline(always)]
    pub(super) fn boolean(&self, at: usize) -> Result<usize, Flaw> {
        let extra = usize::from(self.byte(at) == b'f');
        let (words, _) = self.window(at)[extra..].as_chunks();
        if words[0] == [*b"true", *b"alse"][extra] { Ok(at + 4 + extra) } else { Err(Flaw(at)) }
    }

    /// Steps inside the bracket at `at`.
    #[inline(always)]
    pub(super) fn first(&self, at: usize, close: u8) -> Next {
        let at = self.space(at + 1);
        if self.byte(at) == close { Next::End(at + 1) } else { Next::Entry(at) }
    }

    /// Steps over the comma or the bracket after a value.
    #[inline(always)]
    pub(super) fn after(&self, mut at: usize, close: u8) -> Result<Next, Flaw> {
        loop {
            match self.byte(at) {
                b',' => return Ok(Next::Entry(self.space(at + 1))),
                byte if byte == close => return Ok(Next::End(at + 1)),
                _ => at = Some(self.space(at)).filter(|past| *past > at).ok_or(Flaw(at))?,
            }
        }
    }

    /// From a key's end to its value.
    #[inline(always)]
    pub(super) fn colon(&self, mut at: usize) -> Result<usize, Flaw> {
        if self.byte(at) != b':' {
            at = self.space(at);
            if self.byte(at) != b':' {
                return Err(Flaw(at));
            }
        }
        Ok(self.space(at + 1))
    }

    /// The first position from `at` that is not white space.
    #[inline(always)]
    pub(super) fn space(&self, at: usize) -> usize {
        match self.byte(at) {
            b'!'.. => at,
            b' ' if self.byte(at + 1) > b' ' => at + 1,
            _ => self.indentation(at),
        }
    }

    #[inline(never)]
    fn indentation(&self, at: usize) -> usize {
        self.run(at, |bytes| {
            let is = |byte| bytes.simd_eq(u8x16::splat(byte));
            !(is(b' ') | is(b'\n') | is(b'\r') | is(b'\t'))
        })
    }

    /// The first position from `at` whose byte `stops` marks. It must mark zero.
    #[inline(always)]
    fn run(&self, mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
        loop {
            let marked = marks(self.window(at), &stops);
            if marked != 0 {
                return at + marked.trailing_zeros() as usize;
            }
            at += WINDOW;
        }
    }

    /// Zero past the end.
    #[inline(always)]
    pub(super) fn byte(&self, at: usize) -> u8 {
        match self.padded.get(at) {
            Some(byte) => *byte,
            None => 0,
        }
    }

    #[inline(always)]
    pub(super) fn window(&self, at: usize) -> &Window {
        let bytes = self.padded;
        if at <= bytes.len()
            && let Some(window) = bytes[at..].first_chunk()
        {
            return window;
        }
        std::hint::cold_path();
        self.tail[WINDOW - bytes.len().saturating_sub(at).min(WINDOW)..].first_chunk().unwrap_or(&[0; WINDOW])
    }
}

/// A table, so that the compiler makes one branch of it and not two.
#[inline(always)]
pub(super) fn starts_boolean(byte: u8) -> bool {
    static STARTS: [bool; 256] = {
        let mut starts = [false; 256];
        (starts[b't' as usize], starts[b'f' as usize]) = (true, true);
        starts
    };
    STARTS[usize::from(byte)]
}

#[inline(always)]
pub(super) fn halves(window: &Window) -> [u8x16; 2] {
    let (halves, _) = window.as_chunks::<16>();
    [u8x16::from_array(halves[0]), u8x16::from_array(halves[1])]
}

/// One bit for each byte that `test` marks.
#[inline(always)]
fn marks(window: &Window, test: impl Fn(u8x16) -> u8x16) -> u32 {
    let [low, high] = halves(window);
    test(low).to_bitmask() | test(high).to_bitmask() << 16
}

#[inline(always)]
fn at_most(bytes: u8x16, limit: u8) -> u8x16 {
    bytes.min(u8x16::splat(limit)).simd_eq(bytes)
}
