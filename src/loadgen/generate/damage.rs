//! The mistakes that producers make.

use fastrand::Rng;
use serde_json::Value;

/// Cuts the payload short, changes a byte, or adds one.
pub fn binary(payload: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut damaged = payload.to_vec();
    match (rng.choice(0..payload.len()), rng.u8(..3)) {
        (Some(place), 0) => damaged.truncate(place),
        (Some(place), 1) => damaged[place] = 0xff,
        _ => damaged.push(0xff),
    }
    damaged
}

/// Drops a member or changes a value's type; now and then, breaks the syntax.
pub fn json(payload: &[u8], rng: &mut Rng) -> Vec<u8> {
    match serde_json::from_slice(payload) {
        Ok(mut document) if rng.u8(..10) > 0 => {
            change(&mut document, rng);
            document.to_string().into()
        }
        _ => binary(payload, rng),
    }
}

fn change(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(members) if !members.is_empty() && rng.u8(..4) == 0 => {
            let dropped = rng.choice(members.keys()).cloned().unwrap_or_default();
            members.remove(&dropped);
        }
        Value::Object(members) => rng.choice(members.values_mut()).into_iter().for_each(|to| change(to, rng)),
        Value::Array(items) => rng.choice(items).into_iter().for_each(|to| change(to, rng)),
        Value::String(_) => *value = true.into(),
        _ => *value = "unknown".into(),
    }
}
