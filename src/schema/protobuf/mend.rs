//! Readies descriptors for prost-reflect, which trusts them to have come from `protoc`.

use std::collections::HashMap;

use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use prost_reflect::{Cardinality, MessageDescriptor};

use crate::schema::SchemaError;
use crate::schema::limits::NameBudget;

pub(super) const NO_EDITIONS: &str = "Protobuf editions are not supported: use proto2 or proto3 syntax";
// prost-reflect searches both lists from the start, once for each field.
const MAX_RANGES: usize = 1000;
const MAX_ENUM_VALUES: usize = 32_768;

/// Drops what has no bearing on a payload, and charges the file's full names to `budget`.
pub(super) fn file(file: &mut FileDescriptorProto, budget: &mut NameBudget) -> Result<(), SchemaError> {
    match file.syntax() {
        "editions" => return Err(SchemaError::new(NO_EDITIONS)),
        "" => file.syntax = None,
        "proto2" | "proto3" => {}
        other => return Err(SchemaError::new(format!("the syntax `{other}` is unknown"))),
    }
    file.options = None;
    file.weak_dependency.clear();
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
    check_count(this.extension_range.len() + this.reserved_range.len(), MAX_RANGES, "ranges of numbers")?;
    check_reserved_ranges(this)?;
    this.extension_range.iter_mut().for_each(|range| range.options = None);
    for oneof in &mut this.oneof_decl {
        oneof.options = None;
        budget.spend(scope + oneof.name().len())?;
    }
    separate_json_names(&mut this.field);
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
    check_count(this.value.len(), MAX_ENUM_VALUES, "enum values")?;
    this.reserved_range.clear();
    for value in &mut this.value {
        value.options = None;
        budget.spend(scope + value.name().len())?;
    }
    budget.spend(scope + this.name().len())
}

/// proto2 lets `a_b` and `aB` share a JSON name, and prost-reflect does not.
fn separate_json_names(fields: &mut [FieldDescriptorProto]) {
    let folded: Vec<_> =
        fields.iter().map(|field| field.name().replace('_', "").to_ascii_lowercase()).collect();
    let mut first = HashMap::new();
    for (index, name) in folded.iter().enumerate() {
        if let Some(twin) = first.insert(name, index) {
            for index in [twin, index] {
                fields[index].json_name = fields[index].name.clone();
            }
        }
    }
}

/// prost-reflect would collect an error for each pair of a field and a range that holds it.
fn check_reserved_ranges(message: &DescriptorProto) -> Result<(), SchemaError> {
    let mut ranges: Vec<_> =
        message.reserved_range.iter().map(|range| (range.start(), range.end())).collect();
    ranges.sort_unstable();
    if ranges.windows(2).any(|pair| pair[1].0 < pair[0].1) {
        return Err(SchemaError::new(format!("the reserved numbers of `{}` overlap", message.name())));
    }
    Ok(())
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<(), SchemaError> {
    if count > limit {
        return Err(SchemaError::new(format!("one type has {count} {what}, and the limit is {limit}")));
    }
    Ok(())
}

/// Custom options would be evaluated with no limit on their nesting.
fn keep_option(options: &mut Vec<UninterpretedOption>, kept: &str) {
    options.retain(|option| {
        option.aggregate_value.is_none()
            && matches!(&option.name[..], [only] if !only.is_extension && only.name_part == kept)
    });
}
