//! KEY_VALUE's two schemas in one.

use serde_json::Value;

use super::{PulsarSchema, properties, type_number};
use crate::schema::SchemaError;
use crate::schema::source::read_json;
use crate::wire::Reader;

/// The schema of the half called `side`, whose definition is `data`.
pub(super) fn half(whole: &PulsarSchema, side: &str, data: &[u8]) -> Result<PulsarSchema, SchemaError> {
    let property = |name| whole.property(&format!("{side}.schema.{name}"));
    let written = property("properties").map(|text| read_json("", text.as_bytes())).transpose()?;
    Ok(PulsarSchema {
        type_number: type_number(property("type").unwrap_or("BYTES"))?,
        data: data.into(),
        properties: properties(&written.filter(|written| written != "").unwrap_or_default())?,
    })
}

/// The key's definition and the value's.
pub(super) fn split(data: &[u8]) -> Option<[&[u8]; 2]> {
    if data.is_empty() {
        return Some([&[], &[]]);
    }
    let mut reader = Reader::new(data);
    let mut next = || reader.nullable().ok().map(Option::unwrap_or_default);
    Some([next()?, next()?])
}

pub(super) fn data_from_text(text: &str) -> Result<Vec<u8>, SchemaError> {
    let written = if text.is_empty() { Value::Null } else { read_json("", text.as_bytes())? };
    let mut data = Vec::new();
    for side in ["key", "value"] {
        let half = match written.get(side) {
            None if !written.is_null() => {
                return Err(SchemaError::new(format!("the KEY_VALUE definition has no `{side}`")));
            }
            Some(half) if half != "" => half.to_string(),
            _ => String::new(),
        };
        data.extend((half.len() as u32).to_be_bytes());
        data.extend(half.as_bytes());
    }
    Ok(data)
}

pub(super) fn text_from_data(data: &[u8]) -> Option<String> {
    let [key, value] = split(data)?.map(|half| match read_json("", half) {
        Ok(_) => String::from_utf8_lossy(half),
        Err(_) => Value::from(String::from_utf8_lossy(half)).to_string().into(),
    });
    Some(format!(r#"{{"key":{key},"value":{value}}}"#))
}
