//! The small checks that the Avro and Protobuf validators are made of.
//!
//! Each takes the whole payload and an offset, and gives the offset after the value. Seeing past
//! the value lets one wide read replace a loop whose length the processor would mispredict.

use wide::u8x16;

use super::{Reason, Violation};
use crate::wire::{ReadError, Reader};

const WINDOW: usize = 32;

/// How long a varint may be.
#[derive(Debug, Clone, Copy)]
pub(super) struct Width {
    bytes: usize,
    /// A varint of the full length must end in a byte below this.
    last_below: u8,
}

pub(super) const BITS_32: Width = Width { bytes: 5, last_below: 0x10 };
pub(super) const BITS_64: Width = Width { bytes: 10, last_below: 0x02 };

/// A varint that is mostly short, such as a length or a tag, and its end.
#[inline(always)]
pub(super) fn varint(data: &[u8], at: usize) -> Option<(u64, usize)> {
    let first = *data.get(at)?;
    if first < 0x80 {
        return Some((first.into(), at + 1));
    }
    let second = *data.get(at + 1)?;
    if second < 0x80 {
        return Some((u64::from(first & 0x7f) | u64::from(second) << 7, at + 2));
    }
    long_varint(data, at)
}

#[cold]
fn long_varint(data: &[u8], at: usize) -> Option<(u64, usize)> {
    let mut reader = Reader::new(data.get(at..)?);
    Some((reader.varint().ok()?, data.len() - reader.rest().len()))
}

/// The end of a varint whose value does not matter.
#[inline(always)]
pub(super) fn skip_varint(data: &[u8], at: usize, width: Width) -> Option<usize> {
    if let Some((word, skipped)) = window(data, at) {
        let ends = (!u64::from_le_bytes(*word) & 0x8080_8080_8080_8080).unbounded_shr(8 * skipped);
        let last = ends.trailing_zeros() as usize / 8;
        if last < (width.bytes - 1).min(8) {
            return Some(at + last + 1);
        }
    }
    skip_varint_by_byte(data, at, width)
}

#[inline]
fn skip_varint_by_byte(data: &[u8], at: usize, width: Width) -> Option<usize> {
    let last = at + width.bytes - 1;
    for end in at..last {
        if *data.get(end)? < 0x80 {
            return Some(end + 1);
        }
    }
    (*data.get(last)? < width.last_below).then_some(last + 1)
}

/// Passes over whole windows of varints while more than a window's worth of the `count` remain.
/// Gives the offset reached and the number passed; the caller checks the rest one by one.
#[inline(always)]
pub(super) fn skip_many_varints(data: &[u8], mut at: usize, count: u64, width: Width) -> (usize, u64) {
    const WORTH_A_WINDOW: u64 = 4;
    let mut left = count;
    while left >= WORTH_A_WINDOW
        && let Some(window) = data.get(at..).and_then(<[u8]>::first_chunk)
    {
        let (ends, too_long) = varint_ends(window, width);
        if too_long != 0 || u64::from(ends.count_ones()) > left {
            break;
        }
        left -= u64::from(ends.count_ones());
        at += WINDOW - ends.leading_zeros() as usize;
    }
    (at, count - left)
}

/// Whether `data[at..end]` is a run of whole varints.
pub(super) fn is_packed_varints(data: &[u8], mut at: usize, end: usize) -> bool {
    // Windows overlap by the longest varint, so that each is seen whole in one of them.
    let stride = WINDOW - BITS_64.bytes;
    let ends_whole = at == end || data[end - 1] < 0x80;
    while at < end {
        let Some(window) = data[at..].first_chunk() else { break };
        let within = low_bits((end - at).min(WINDOW));
        if varint_ends(window, BITS_64).1 & within != 0 {
            return false;
        }
        if end - at <= WINDOW {
            return ends_whole;
        }
        at += stride;
    }
    while at < end {
        let Some(next) = skip_varint(data, at, BITS_64) else { return false };
        at = next;
    }
    ends_whole
}

/// One bit for each byte that ends a varint, and one for each that makes its varint too long.
#[inline(always)]
fn varint_ends(window: &[u8; WINDOW], width: Width) -> (u32, u32) {
    let continued = high_bits(window, 0);
    let two = continued & continued << 1;
    let four = two & two << 2;
    let all_but_last = if width.bytes == BITS_32.bytes { four } else { four & four << 4 & continued << 8 };
    (!continued, all_but_last << 1 & high_bits(window, 0x80 - width.last_below))
}

/// Whether `data[start..end]` is UTF-8.
#[inline(always)]
pub(super) fn is_text(data: &[u8], start: usize, end: usize) -> bool {
    if let Some((window, skipped)) = window(data, start) {
        let ascii = ((u64::from(high_bits(window, 0)) | 1 << WINDOW) >> skipped).trailing_zeros();
        if end - start <= ascii as usize {
            return true;
        }
    }
    is_utf8(&data[start..end])
}

#[inline(never)]
pub(super) fn is_utf8(text: &[u8]) -> bool {
    // simdutf8 reads anything shorter byte by byte.
    const BLOCK: usize = 64;
    if is_short_ascii(text) {
        return true;
    }
    if text.len() >= BLOCK {
        return simdutf8::basic::from_utf8(text).is_ok();
    }
    let mut block = [0; BLOCK];
    block[..text.len()].copy_from_slice(text);
    simdutf8::basic::from_utf8(&block).is_ok()
}

#[inline(always)]
fn is_short_ascii(text: &[u8]) -> bool {
    match (text.first_chunk(), text.last_chunk()) {
        (Some(first), Some(last)) if text.len() <= 3 * WINDOW => {
            let middle = text[(text.len() - WINDOW) / 2..].first_chunk().unwrap_or(first);
            high_bits(first, 0) | high_bits(middle, 0) | high_bits(last, 0) == 0
        }
        (None, _) => text.is_ascii(),
        _ => false,
    }
}

/// The `N` bytes from `at`, or the payload's last `N` and how many of them come before `at`.
#[inline(always)]
fn window<const N: usize>(data: &[u8], at: usize) -> Option<(&[u8; N], u32)> {
    let from = at.min(data.len().checked_sub(N)?);
    Some((data[from..].first_chunk()?, (at - from) as u32))
}

/// The top bit of each byte, once `raise` is added to it.
#[inline(always)]
fn high_bits(window: &[u8; WINDOW], raise: u8) -> u32 {
    let halves = window.as_chunks().0;
    let bits = |half: [u8; 16]| u8x16::from_array(half).saturating_add(u8x16::splat(raise)).to_bitmask();
    bits(halves[0]) | bits(halves[1]) << 16
}

#[inline(always)]
fn low_bits(count: usize) -> u32 {
    ((1u64 << count) - 1) as u32
}

/// Why `expected` could not be read.
#[cold]
pub(super) fn unreadable(error: ReadError, expected: &str) -> Violation {
    match error {
        ReadError::Truncated => Violation::expected(Reason::Truncated, expected, "the end of the data"),
        _ => Violation::expected(Reason::Malformed, expected, "a varint of more than 64 bits"),
    }
}

#[cold]
pub(super) fn not_utf8() -> Violation {
    Violation::expected(Reason::BadText, "a string", "bytes that are not UTF-8")
}
