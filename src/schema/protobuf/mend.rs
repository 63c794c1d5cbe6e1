//! Readies descriptors for prost-reflect, which trusts them to have come from `protoc`.

use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use prost_reflect::{Cardinality, MessageDescriptor};

use crate::schema::SchemaError;
use crate::schema::limits::NameBudget;

pub(super) const NO_EDITIONS: &str = "Protobuf editions are not supported: use proto2 or proto3 syntax";

/// Drops what has no bearing on a payload, and charges the file's full names to `budget`.
pub(super) fn file(file: &mut FileDescriptorProto, budget: &mut NameBudget) -> Result<(), SchemaError> {
    match file.syntax() {
        "editions" => return Err(SchemaError::new(NO_EDITIONS)),
        "" => file.syntax = None,
        _ => {}
    }
    file.options = None;
    file.service.clear();
    let scope = file.package().len();
    budget.spend(scope)?;
    file.message_type.iter_mut().try_for_each(|each| message(each, scope, budget))?;
    file.enum_type.iter_mut().try_for_each(|each| enumeration(each, scope, budget))?;
    file.extension.iter_mut().try_for_each(|each| field(each, scope, budget))
}

pub(super) fn check_map_entry(message: &MessageDescriptor) -> Result<(), SchemaError> {
    let singular =
        |number| message.get_field(number).is_some_and(|f| f.cardinality() != Cardinality::Repeated);
    if message.is_map_entry() && !(message.fields().len() == 2 && singular(1) && singular(2)) {
        let cause = format!("the map entry `{}` must have one key and one value", message.full_name());
        return Err(SchemaError::new(cause));
    }
    Ok(())
}

fn message(this: &mut DescriptorProto, outer: usize, budget: &mut NameBudget) -> Result<(), SchemaError> {
    let scope = outer + 1 + this.name().len();
    budget.spend(scope)?;
    if let Some(options) = &mut this.options {
        keep_option(&mut options.uninterpreted_option, "map_entry");
    }
    this.extension_range.iter_mut().for_each(|range| range.options = None);
    for oneof in &mut this.oneof_decl {
        oneof.options = None;
        budget.spend(scope + oneof.name().len())?;
    }
    this.field.iter_mut().chain(&mut this.extension).try_for_each(|each| field(each, scope, budget))?;
    this.enum_type.iter_mut().try_for_each(|each| enumeration(each, scope, budget))?;
    this.nested_type.iter_mut().try_for_each(|each| message(each, scope, budget))
}

fn field(this: &mut FieldDescriptorProto, scope: usize, budget: &mut NameBudget) -> Result<(), SchemaError> {
    if let Some(options) = &mut this.options {
        keep_option(&mut options.uninterpreted_option, "packed");
    }
    budget.spend(scope + this.name().len())
}

fn enumeration(
    this: &mut EnumDescriptorProto,
    scope: usize,
    budget: &mut NameBudget,
) -> Result<(), SchemaError> {
    if let Some(options) = &mut this.options {
        keep_option(&mut options.uninterpreted_option, "allow_alias");
    }
    for value in &mut this.value {
        value.options = None;
        budget.spend(scope + value.name().len())?;
    }
    budget.spend(scope + this.name().len())
}

/// Custom options would be evaluated with no limit on their nesting.
fn keep_option(options: &mut Vec<UninterpretedOption>, kept: &str) {
    options.retain(|option| {
        option.aggregate_value.is_none()
            && matches!(&option.name[..], [only] if !only.is_extension && only.name_part == kept)
    });
}
