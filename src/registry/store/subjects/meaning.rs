//! What a subject's schema means. For Protobuf that is a whole file, since a record may be any of its messages.

use prost_reflect::prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto};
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
        let (kept, removed): (Vec<_>, Vec<_>) = old_file
            .messages()
            .partition(|old| new_file.parent_pool().get_message_by_name(old.full_name()).is_some());
        if let Some(message) = removed.first().filter(|_| reads_old_records) {
            let cause = "the message is removed".into();
            return Err(Incompatibility { path: message.full_name().into(), cause });
        }
        compat::check(strategy, &[&holder(old_file, &kept)?], &holder(new_file, &kept)?)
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

/// A message with a field for each of `messages`, so that one walk compares them all, and each type once.
fn holder(file: &FileDescriptor, messages: &[MessageDescriptor]) -> Result<Definition, Incompatibility> {
    const NAME: &str = "schemagate_all_messages";
    const PAST_RESERVED_NUMBERS: i32 = 20_000;
    let field = |(message, number): (&MessageDescriptor, i32)| FieldDescriptorProto {
        name: Some(message.name().into()),
        json_name: Some(number.to_string()),
        number: Some(number),
        type_name: Some(format!(".{}", message.full_name())),
        ..FieldDescriptorProto::default()
    };
    let field = messages.iter().zip(PAST_RESERVED_NUMBERS..).map(field).collect();
    let mut pool = file.parent_pool().clone();
    let added = pool.add_file_descriptor_proto(FileDescriptorProto {
        name: Some(NAME.into()),
        dependency: file.parent_pool().files().map(|file| file.name().into()).collect(),
        message_type: vec![DescriptorProto { name: Some(NAME.into()), field, ..DescriptorProto::default() }],
        ..FileDescriptorProto::default()
    });
    let holder = added.ok().and_then(|()| pool.get_message_by_name(NAME));
    holder.map(Definition::Protobuf).ok_or_else(|| Incompatibility {
        path: String::new(),
        cause: format!("the files cannot be compared if they use the name `{NAME}`"),
    })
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
