//! Pulsar's primitive types.

use encoding_rs::{DecoderResult, Encoding, UTF_16BE, UTF_16LE};

use super::{Reason, Violation, scan};
use crate::schema::primitive::{Charset, Primitive};

pub(super) fn check(primitive: &Primitive, payload: &[u8]) -> Result<(), Violation> {
    match *primitive {
        Primitive::Boolean => match payload {
            [0 | 1] => Ok(()),
            [_] => Err(Violation::expected(Reason::OutOfRange, "a BOOLEAN", "a byte other than 0 or 1")),
            _ => Err(wrong_length(primitive.name(), 1, payload.len())),
        },
        Primitive::Sized { length, .. } if payload.len() == length => Ok(()),
        Primitive::Sized { name, length } => Err(wrong_length(name, length, payload.len())),
        Primitive::Text(charset) if is_text(charset, payload) => Ok(()),
        Primitive::Text(charset) => {
            let found = format!("bytes that are not {}", charset.name());
            Err(Violation::expected(Reason::BadText, "a STRING", found))
        }
    }
}

fn wrong_length(name: &str, length: usize, found: usize) -> Violation {
    let reason = if found < length { Reason::Truncated } else { Reason::TrailingBytes };
    Violation::expected(reason, format!("a length of {length} for {name}"), found)
}

fn is_text(charset: Charset, text: &[u8]) -> bool {
    match charset {
        Charset::Utf8 => scan::is_utf8(text),
        Charset::Ascii => text.is_ascii(),
        Charset::Utf16 => match text {
            [0xfe, 0xff, ..] => decodes(UTF_16BE, text),
            [0xff, 0xfe, ..] => decodes(UTF_16LE, text),
            _ => decodes(UTF_16BE, text) || decodes(UTF_16LE, text),
        },
        Charset::Utf32 => {
            let (units, rest) = text.as_chunks();
            let all =
                |read: fn([u8; 4]) -> u32| units.iter().all(|&unit| char::from_u32(read(unit)).is_some());
            rest.is_empty() && (all(u32::from_be_bytes) || all(u32::from_le_bytes))
        }
        Charset::Other(encoding) => decodes(encoding, text),
    }
}

fn decodes(encoding: &'static Encoding, mut text: &[u8]) -> bool {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut discarded = [0; 256];
    loop {
        match decoder.decode_to_utf16_without_replacement(text, &mut discarded, true) {
            (DecoderResult::OutputFull, read, _) => text = &text[read..],
            (result, ..) => return result == DecoderResult::InputEmpty,
        }
    }
}
