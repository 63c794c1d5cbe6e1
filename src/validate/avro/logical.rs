//! The logical types that allow less than the type beneath them.

use std::sync::OnceLock;

use super::sized;
use crate::validate::scan::{self, BITS_32};

pub(super) const MILLIS_IN_A_DAY: usize = 86_400_000;
const MICROS_IN_A_DAY: u64 = 86_400_000_000;
/// Past this precision, a decimal is bounded by its count of bits.
const MAX_EXACT_DIGITS: usize = 1000;

pub(super) fn time_micros(data: &[u8], at: usize) -> Option<usize> {
    let (encoded, end) = scan::varint(data, at)?;
    (encoded.rotate_right(1) < MICROS_IN_A_DAY).then_some(end)
}

/// The 36 characters of RFC 4122's form, in either letter case.
pub(super) fn uuid(data: &[u8], at: usize) -> Option<usize> {
    const FORM: &[u8; 36] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    let (start, end) = sized(data, at)?;
    let text: &[u8; 36] = data[start..end].try_into().ok()?;
    // With no early exit, the compiler checks many characters at once.
    let all_fit = text.iter().zip(FORM).fold(true, |all_fit, (&byte, &form)| {
        let hex = (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6);
        all_fit & (((form == b'-') & (byte == b'-')) | ((form != b'-') & hex))
    });
    all_fit.then_some(end)
}

/// Bytes that hold the unscaled value as bytes, then the scale as an int.
pub(super) fn big_decimal(data: &[u8], at: usize) -> Option<usize> {
    let (start, end) = sized(data, at)?;
    let (unscaled, scale) = sized(&data[..end], start)?;
    (unscaled < scale && scan::skip_varint(data, scale, BITS_32)? == end).then_some(end)
}

#[derive(Debug)]
pub(super) struct Precision {
    pub(super) digits: usize,
    /// Of a fixed; bytes carry their own.
    pub(super) size: Option<usize>,
    /// The bits of 10^digits, which is the least number that is too large.
    bits: usize,
}

impl Precision {
    pub(super) fn new(digits: usize, size: Option<usize>) -> Self {
        Self { digits, size, bits: ((digits as f64 * std::f64::consts::LOG2_10) as usize).saturating_add(1) }
    }

    pub(super) fn check(&self, data: &[u8], at: usize) -> Option<usize> {
        let (start, end) = match self.size {
            Some(size) => (at, at.checked_add(size)?),
            None => sized(data, at)?,
        };
        self.holds(data.get(start..end)?).then_some(end)
    }

    /// Whether a big-endian two's complement number has few enough digits.
    fn holds(&self, number: &[u8]) -> bool {
        let Some(&first) = number.first() else { return false };
        if number.len() * 8 <= self.bits {
            return true;
        }
        // A negative number's complement is its magnitude less one.
        let sign = if first < 0x80 { 0 } else { 0xff };
        let significant = &number[number.iter().take_while(|&&byte| byte == sign).count()..];
        let unused = significant.first().map_or(0, |&top| (top ^ sign).leading_zeros() as usize);
        let bits = significant.len() * 8 - unused;
        if bits != self.bits || self.digits > MAX_EXACT_DIGITS {
            return bits <= self.bits;
        }
        let order = significant.iter().map(|byte| byte ^ sign).cmp(largest(self.digits).iter().copied());
        order.is_lt() || (order.is_eq() && sign == 0)
    }
}

/// 10^digits - 1, big-endian.
fn largest(digits: usize) -> &'static [u8] {
    static LARGEST: [OnceLock<Box<[u8]>>; MAX_EXACT_DIGITS + 1] = [const { OnceLock::new() }; _];
    LARGEST[digits].get_or_init(|| {
        let mut little_endian = Vec::new();
        for _ in 0..digits {
            let mut carry = 9;
            for byte in &mut little_endian {
                [*byte, carry] = (u16::from(*byte) * 10 + u16::from(carry)).to_le_bytes();
            }
            little_endian.extend((carry != 0).then_some(carry));
        }
        little_endian.into_iter().rev().collect()
    })
}
