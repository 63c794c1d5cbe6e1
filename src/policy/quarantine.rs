//! The properties, or for Kafka the headers, that say why a message is in a quarantine topic.

use crate::validate::Violation;

const PREFIX: &str = "schemagate.";
/// Put before a producer's own name that starts with [`PREFIX`], so that none can forge an origin.
const ESCAPE: &str = "schemagate.original.";

/// The topic that the message was sent to; for Pulsar, with its partition suffix.
pub const TOPIC: &str = "schemagate.topic";
pub const PRODUCER: &str = "schemagate.producer";
/// The number of the schema that the message named, or that its producer had registered.
pub const SCHEMA_VERSION: &str = "schemagate.schema_version";
pub const REASON: &str = "schemagate.reason";
pub const PATH: &str = "schemagate.path";
pub const MESSAGE: &str = "schemagate.message";
/// The mode that put it there. Under `audit`, its topic holds it as well.
pub const MODE: &str = "schemagate.mode";
/// Present if the payload is a whole batch as it arrived, which could not be opened.
pub const UNOPENED: &str = "schemagate.unopened";

/// The properties to add to a quarantined message.
pub fn note(
    topic: &str,
    producer: &str,
    schema_version: Option<i64>,
    mode: super::Mode,
    violation: &Violation,
) -> Vec<(&'static str, String)> {
    let mut note = vec![
        (TOPIC, topic.into()),
        (PRODUCER, producer.into()),
        (MODE, mode.to_string()),
        (REASON, violation.reason.label().into()),
        (PATH, violation.path.clone()),
        (MESSAGE, violation.message.clone()),
    ];
    note.extend(schema_version.map(|version| (SCHEMA_VERSION, version.to_string())));
    note
}

/// The name under which a message's own property is kept.
pub fn kept_name(name: &[u8]) -> Vec<u8> {
    if name.starts_with(PREFIX.as_bytes()) { [ESCAPE.as_bytes(), name].concat() } else { name.into() }
}

/// The reverse of [`kept_name`]; `None` for a property of the note.
pub fn original_name(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(ESCAPE.as_bytes()).or((!name.starts_with(PREFIX.as_bytes())).then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_names_come_back_and_never_read_as_the_note() {
        for name in ["trace", TOPIC, "schemagate.original.x"].map(str::as_bytes) {
            assert_ne!(kept_name(name), TOPIC.as_bytes());
            assert_eq!(original_name(&kept_name(name)), Some(name));
        }
        assert_eq!(original_name(TOPIC.as_bytes()), None);
    }
}
