//! Pulsar's primitive types, in the big-endian order that its specification and Java's client use.

use super::{Decoded, Unreadable};
use crate::policy::rules::value::{self, DAY, MILLISECOND, SECOND};
use crate::schema::primitive::{Charset, Primitive};
use crate::wire::Reader;

pub fn decode(primitive: Primitive, payload: &[u8]) -> Decoded<'_> {
    let name = match primitive {
        Primitive::Boolean => return Ok(value::boolean(payload == [1])),
        Primitive::Text(charset) => return text(charset, payload),
        Primitive::Sized { name, .. } => name,
    };
    let reader = &mut Reader::new(payload);
    let long = |reader: &mut Reader| reader.array().map(i64::from_be_bytes).map(i128::from);
    Ok(match name {
        "INT8" => value::int(i8::from_be_bytes(reader.array()?)),
        "INT16" => value::int(i16::from_be_bytes(reader.array()?)),
        "INT32" => value::int(i32::from_be_bytes(reader.array()?)),
        "INT64" => value::int(i64::from_be_bytes(reader.array()?)),
        "FLOAT" => value::float(f32::from_be_bytes(reader.array()?)),
        "DOUBLE" => value::double(f64::from_be_bytes(reader.array()?)),
        "DATE" | "TIME" | "TIMESTAMP" => value::timestamp(long(reader)? * MILLISECOND),
        "INSTANT" => {
            value::timestamp(long(reader)? * SECOND + i128::from(i32::from_be_bytes(reader.array()?)))
        }
        "LOCAL_DATE" => value::timestamp(long(reader)? * DAY),
        "LOCAL_TIME" => value::duration(long(reader)?),
        "LOCAL_DATE_TIME" => value::timestamp(long(reader)? * DAY + long(reader)?),
        _ => value::bytes(payload),
    })
}

fn text(charset: Charset, payload: &[u8]) -> Decoded<'_> {
    Ok(match charset {
        Charset::Utf8 | Charset::Ascii => value::text(payload),
        Charset::Utf16 => value::string(encoding_rs::UTF_16BE.decode(payload).0),
        Charset::Other(encoding) => value::string(encoding.decode_without_bom_handling(payload).0),
        Charset::Utf32 => {
            let read = |order: fn([u8; 4]) -> u32| -> Option<String> {
                payload.as_chunks().0.iter().map(|&unit| char::from_u32(order(unit))).collect()
            };
            let text = read(u32::from_be_bytes).or_else(|| read(u32::from_le_bytes));
            value::string(text.ok_or(Unreadable::Malformed)?.trim_start_matches('\u{feff}').to_owned())
        }
    })
}
