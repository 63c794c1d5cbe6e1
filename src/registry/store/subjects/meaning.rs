//! What a subject's schema means. For Protobuf that is a whole file, since a record may be any of its messages.

use prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};

use crate::registry::confluent;
use crate::schema::compat::{self, Incompatibility, Strategy};
use crate::schema::{Definition, Format, SchemaError, Source, protobuf};
use crate::validate::Compiled;

pub enum Meaning {
    File(FileDescriptor),
    Single(Definition),
}

impl Meaning {
    pub fn of(source: &Source) -> Result<Self, SchemaError> {
        match source.format {
            Format::Protobuf => protobuf::parse_file(source).map(Self::File),
            _ => confluent::definition(source).map(Self::Single),
        }
    }

    /// What is registered must also be fit to check records with.
    pub fn of_new(source: &Source) -> Result<Self, SchemaError> {
        let meaning = Self::of(source)?;
        meaning.root().map(Compiled::new).transpose()?;
        Ok(meaning)
    }

    pub fn may_follow(&self, old: &Self, strategy: Strategy) -> Result<(), Incompatibility> {
        let (Self::File(old_file), Self::File(new_file)) = (old, self) else {
            let [old, new] = [old, self].map(|meaning| meaning.root().unwrap_or(Definition::Bytes));
            return compat::check(strategy, &[&old], &new);
        };
        let reads_old_records =
            !matches!(strategy, Strategy::AlwaysCompatible | Strategy::Forward | Strategy::ForwardTransitive);
        for old in old_file.messages() {
            let name = old.full_name().to_owned();
            match new_file.parent_pool().get_message_by_name(&name) {
                Some(new) => {
                    compat::check(strategy, &[&Definition::Protobuf(old)], &Definition::Protobuf(new))
                        .map_err(|Incompatibility { path, cause }| Incompatibility {
                            path: format!("{name}.{path}").trim_end_matches('.').into(),
                            cause,
                        })?
                }
                None if reads_old_records => {
                    return Err(Incompatibility { path: name, cause: "the message is removed".into() });
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Whether the two differ only in how they are written, such as a `.proto` and its descriptor.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => {
                let whole =
                    |file: &FileDescriptor| outline(file.messages().collect(), file.enums().collect());
                whole(one) == whole(other)
            }
            _ => self.may_follow(other, Strategy::AlwaysIncompatible).is_ok(),
        }
    }

    fn root(&self) -> Option<Definition> {
        match self {
            Self::File(file) => file.messages().next().map(Definition::Protobuf),
            Self::Single(definition) => Some(definition.clone()),
        }
    }
}

/// In the order of the messages, which records refer to.
fn outline(messages: Vec<MessageDescriptor>, enums: Vec<EnumDescriptor>) -> Vec<String> {
    let mut lines = Vec::new();
    for message in messages.iter().filter(|message| !message.is_map_entry()) {
        lines.push(format!("message {}", message.full_name()));
        lines.extend(message.fields().map(describe));
        lines.append(&mut outline(message.child_messages().collect(), message.child_enums().collect()));
    }
    for enumeration in enums {
        lines.push(format!("enum {}", enumeration.full_name()));
        lines.extend(enumeration.values().map(|value| format!("{} = {}", value.name(), value.number())));
    }
    lines
}

fn describe(field: FieldDescriptor) -> String {
    let kind = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            entry.fields().map(|part| format!("{:?} ", part.kind())).collect()
        }
        kind => format!("{kind:?}"),
    };
    let oneof = field.containing_oneof().map(|oneof| oneof.name().to_owned());
    format!("{:?} {kind} {} = {} in {oneof:?}", field.cardinality(), field.name(), field.number())
}
