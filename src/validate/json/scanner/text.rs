//! Strings and their escapes.

use std::borrow::Cow;
use std::hash::BuildHasher;

use smallvec::SmallVec;
use wide::u8x16;

use super::{Flaw, Scanner, at_most, marks};

/// A well-formed string, still in its document.
#[derive(Debug, Clone, Copy)]
pub struct Text<'a> {
    document: &'a str,
    /// The position of the opening quote.
    pub start: usize,
    /// The position past the closing quote.
    pub end: usize,
    pub escaped: bool,
}

impl<'a> Text<'a> {
    /// What stands between the quotes.
    #[inline(always)]
    pub fn raw(&self) -> &'a str {
        &self.document[self.start + 1..self.end - 1]
    }

    #[inline(always)]
    pub fn raw_bytes(&self) -> &'a [u8] {
        &self.document.as_bytes()[self.start + 1..self.end - 1]
    }

    /// The length of [`Text::raw`].
    #[inline(always)]
    pub fn raw_len(&self) -> usize {
        self.end - self.start - 2
    }

    #[inline]
    pub fn is(&self, other: &str) -> bool {
        if self.escaped { self.chars().eq(other.chars()) } else { self.raw_bytes() == other.as_bytes() }
    }

    /// Allocates only for a string with escapes.
    #[inline]
    pub fn decode(&self) -> Cow<'a, str> {
        if self.escaped { Cow::Owned(self.with_unescaped(str::to_owned)) } else { Cow::Borrowed(self.raw()) }
    }

    /// Allocates only for a long string with escapes.
    #[inline]
    pub fn with_decoded<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        if self.escaped { self.with_unescaped(read) } else { read(self.raw()) }
    }

    /// Allocates only for a long string.
    pub fn with_lowercase<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        if self.escaped || !self.raw().is_ascii() {
            let mut buffer = Buffer::new();
            self.chars().flat_map(char::to_lowercase).for_each(|next| push(&mut buffer, next));
            return read(str::from_utf8(&buffer).unwrap_or_default());
        }
        let mut buffer = Buffer::from_slice(self.raw_bytes());
        buffer.make_ascii_lowercase();
        read(str::from_utf8(&buffer).unwrap_or_default())
    }

    /// The same for every spelling of a string.
    #[inline]
    pub fn hash_with(&self, hasher: &impl BuildHasher) -> u64 {
        self.with_decoded(|text| hasher.hash_one(text.as_bytes()))
    }

    pub fn char_count(&self) -> usize {
        if self.escaped { self.chars().count() } else { self.raw().chars().count() }
    }

    #[inline(never)]
    fn with_unescaped<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        let (mut buffer, mut rest) = (Buffer::new(), self.raw_bytes());
        while let Some(at) = memchr::memchr(b'\\', rest)
            && let Some((next, length)) = escape(&rest[at..])
        {
            buffer.extend_from_slice(&rest[..at]);
            push(&mut buffer, next);
            rest = &rest[at + length..];
        }
        buffer.extend_from_slice(rest);
        read(simdutf8::basic::from_utf8(&buffer).unwrap_or_default())
    }

    fn chars(&self) -> impl Iterator<Item = char> + use<'a> {
        let mut rest = self.raw();
        std::iter::from_fn(move || {
            let (next, length) = match rest.chars().next()? {
                '\\' => escape(rest.as_bytes())?,
                plain => (plain, plain.len_utf8()),
            };
            rest = &rest[length..];
            Some(next)
        })
    }
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    pub fn string(&self, start: usize) -> Result<Text<'a>, Flaw> {
        if self.byte(start) != b'"' {
            return Err(Flaw(start));
        }
        let stop = self.plain_run(start + 1);
        let escaped = self.byte(stop) != b'"';
        let quote = if escaped { self.closing_quote(stop)? } else { stop };
        Ok(Text { document: self.text, start, end: quote + 1, escaped })
    }

    /// Whether it fits a window, and each of its bytes is one character.
    #[inline(always)]
    pub(in crate::validate::json) fn is_short_ascii(&self, text: Text<'_>) -> bool {
        let ascii = marks(self.window(text.start + 1), |bytes| bytes).trailing_zeros();
        !text.escaped && text.raw_len() <= ascii as usize
    }

    /// The next quote, backslash or control character.
    #[inline(always)]
    fn plain_run(&self, at: usize) -> usize {
        // Flipping one bit moves the quote next to the control characters, and the space away.
        self.run(at, |bytes| at_most(bytes ^ u8x16::splat(2), b' ') | bytes.simd_eq(u8x16::splat(b'\\')))
    }

    #[inline(never)]
    fn closing_quote(&self, mut at: usize) -> Result<usize, Flaw> {
        loop {
            match self.byte(at) {
                b'"' => return Ok(at),
                b'\\' => at += escape(self.window(at)).ok_or(Flaw(at))?.1,
                ..b' ' => return Err(Flaw(at)),
                _ => at = self.plain_run(at),
            }
        }
    }

    /// Whether a `\u` escape at this position is half of a surrogate pair.
    pub(in crate::validate::json) fn is_surrogate(&self, at: usize) -> bool {
        code_unit(self.window(at)).is_some_and(|unit| char::from_u32(unit).is_none())
    }
}

type Buffer = SmallVec<[u8; 256]>;

fn push(buffer: &mut Buffer, next: char) {
    next.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| buffer.push(byte));
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
#[inline(always)]
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let short = match *bytes.get(1)? {
        b'u' => {
            let high = code_unit(bytes)?;
            if !(0xD800..0xDC00).contains(&high) {
                return Some((char::from_u32(high)?, 6));
            }
            let low = code_unit(&bytes[6..]).filter(|low| (0xDC00..0xE000).contains(low))?;
            return Some((char::from_u32(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))?, 12));
        }
        same @ (b'"' | b'\\' | b'/') => char::from(same),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => return None,
    };
    Some((short, 2))
}

#[inline(always)]
fn code_unit(bytes: &[u8]) -> Option<u32> {
    // A table, since digits and letters alternate at random. Any other byte sets the high bits.
    static DIGITS: [u32; 256] = {
        let (mut digits, mut byte) = ([u32::MAX; 256], 0);
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                digits[byte] = digit;
            }
            byte += 1;
        }
        digits
    };
    let [b'\\', b'u', digits @ ..] = bytes.first_chunk::<6>()? else { return None };
    let unit = digits.iter().fold(0, |unit, digit| unit << 4 | DIGITS[usize::from(*digit)]);
    (unit <= 0xFFFF).then_some(unit)
}
