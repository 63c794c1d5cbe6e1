//! Numbers, measured but not converted.

use wide::u8x16;

use super::{Flaw, Scanner, WINDOW, at_most, marks};

/// With no exponent, this many digits before the point always fit a double.
const FINITE_DIGITS: usize = 308;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notation {
    Integer,
    Fraction,
    Exponent,
}

/// A well-formed number, still in its document.
#[derive(Debug, Clone, Copy)]
pub struct Number<'a> {
    document: &'a str,
    start: usize,
    pub end: usize,
    pub negative: bool,
    /// The integer part is `0`.
    pub below_one: bool,
    /// The length of the integer part.
    pub digits: usize,
    pub notation: Notation,
}

impl<'a> Number<'a> {
    #[inline]
    pub fn raw(&self) -> &'a str {
        &self.document[self.start..self.end]
    }

    /// The value, if it is written as an integer and fits an `i64` or a `u64`.
    #[inline]
    pub fn as_integer(&self) -> Option<i128> {
        let part = self.integer_part().filter(|_| self.notation == Notation::Integer)?;
        (part >= i64::MIN.into()).then_some(part)
    }

    /// The signed digits before any point or exponent, if they fit 64 bits.
    #[inline]
    pub fn integer_part(&self) -> Option<i128> {
        let digits = &self.document.as_bytes()[self.start + usize::from(self.negative)..][..self.digits];
        let size = digits
            .iter()
            .try_fold(0_u64, |size, digit| size.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        Some(if self.negative { -i128::from(size) } else { size.into() })
    }

    /// The nearest double.
    #[inline]
    pub fn as_f64(&self) -> f64 {
        self.raw().parse().unwrap_or(f64::NAN)
    }
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    pub fn number(&self, start: usize) -> Result<Number<'a>, Flaw> {
        let window = self.window(start);
        let stops = marks(window, non_digits);
        let negative = window[0] == b'-';
        let sign = usize::from(negative);
        let below_one = window[sign] == b'0';
        let mut end = self.digits_end(start, sign, stops)?;
        let digits = end - start - sign;
        if below_one & (digits > 1) {
            return Err(Flaw(start));
        }
        let mut notation = Notation::Integer;
        if self.byte(end) == b'.' {
            notation = Notation::Fraction;
            end = self.digits_end(start, end + 1 - start, stops)?;
        }
        if self.byte(end) | 0x20 == b'e' {
            notation = Notation::Exponent;
            end = self.exponent_end(start, end + 1, digits)?;
        } else if digits > FINITE_DIGITS {
            self.check_finite(start, end)?;
        }
        Ok(Number { document: self.text, start, end, negative, below_one, digits, notation })
    }

    /// The end of the digits at `start + offset`. `stops` marks the non-digits in the window at `start`.
    #[inline(always)]
    fn digits_end(&self, start: usize, offset: usize, stops: u32) -> Result<usize, Flaw> {
        let from = start + offset;
        let ahead = if offset < WINDOW { stops >> offset } else { 0 };
        let end =
            if ahead == 0 { self.long_digits_end(from) } else { from + ahead.trailing_zeros() as usize };
        if end == from { Err(Flaw(from)) } else { Ok(end) }
    }

    #[cold]
    fn long_digits_end(&self, at: usize) -> usize {
        self.run(at, non_digits)
    }

    #[inline(never)]
    fn exponent_end(&self, start: usize, at: usize, digits: usize) -> Result<usize, Flaw> {
        let from = at + usize::from(matches!(self.byte(at), b'+' | b'-'));
        let end = self.digits_end(from, 0, 0)?;
        if end - from > 2 || digits + 99 > FINITE_DIGITS {
            self.check_finite(start, end)?;
        }
        Ok(end)
    }

    #[cold]
    fn check_finite(&self, start: usize, end: usize) -> Result<(), Flaw> {
        let fits = self.loose || self.text[start..end].parse().is_ok_and(f64::is_finite);
        if fits { Ok(()) } else { Err(Flaw(start)) }
    }
}

#[inline(always)]
fn non_digits(bytes: u8x16) -> u8x16 {
    !at_most(bytes - u8x16::splat(b'0'), 9)
}
