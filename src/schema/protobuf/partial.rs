//! Descriptors for Pulsar's PROTOBUF type, which records the numbers of top-level fields at most.

use prost_reflect::MessageDescriptor;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto};
use serde::Deserialize;

use super::link::link;
use crate::schema::SchemaError;

const PACKAGE: &str = "schemagate.partial";
const OPAQUE: &str = "schemagate.partial.Opaque";
const ROOT: &str = "schemagate.partial.Root";

/// Whether the message stands for one whose fields are not known, so that none of them is undeclared.
pub fn is_opaque(message: &MessageDescriptor) -> bool {
    message.full_name() == OPAQUE
}

/// From the `__PARSING_INFO__` property, which only Java's client sets.
pub(in crate::schema) fn from_parsing_info(info: Option<&str>) -> Result<MessageDescriptor, SchemaError> {
    let known: Vec<ParsingInfo> = serde_json::from_str(info.unwrap_or("[]")).map_err(SchemaError::new)?;
    let fields = known.into_iter().map(ParsingInfo::descriptor).collect::<Result<_, _>>()?;
    let message =
        |name: &str, field| DescriptorProto { name: Some(name.into()), field, ..Default::default() };
    let file = FileDescriptorProto {
        name: Some("partial.proto".into()),
        package: Some(PACKAGE.into()),
        message_type: vec![message("Root", fields), message("Opaque", Vec::new())],
        ..Default::default()
    };
    let pool = link(vec![file]).map_err(|error| SchemaError::new(error.cause))?;
    let root = pool.get_message_by_name(if info.is_some() { ROOT } else { OPAQUE });
    Ok(root.expect("the file defines both messages"))
}

#[derive(Deserialize)]
struct ParsingInfo {
    number: i32,
    name: String,
    r#type: String,
    label: String,
}

impl ParsingInfo {
    fn descriptor(self) -> Result<FieldDescriptorProto, SchemaError> {
        let unknown = |what| SchemaError::new(format!("the field `{}` has an unknown {what}", self.name));
        let label = Label::from_str_name(&self.label).ok_or_else(|| unknown("label"))?;
        let kind = Type::from_str_name(&format!("TYPE_{}", self.r#type)).ok_or_else(|| unknown("type"))?;
        Ok(FieldDescriptorProto {
            number: Some(self.number),
            label: Some(label.into()),
            r#type: Some(if kind == Type::Enum { Type::Int32 } else { kind }.into()),
            type_name: matches!(kind, Type::Message | Type::Group).then(|| format!(".{OPAQUE}")),
            name: Some(self.name),
            ..Default::default()
        })
    }
}
