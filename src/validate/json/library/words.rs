//! Restates the jsonschema crate's errors without the payload's values.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Error};
use jsonschema::paths::LocationSegment;

use crate::validate::json::explain::{
    Declared, missing, push_index, push_name, too_costly, undeclared, unmet,
};
use crate::validate::json::plan::{alternatives, clip};
use crate::validate::json::scanner::Kind;
use crate::validate::{Reason, Violation};

pub fn violation(error: &ValidationError<'_>, declared: &Declared) -> Violation {
    let mut path = String::new();
    for segment in error.instance_path().segments() {
        match segment {
            LocationSegment::Property(key) => declared.push_key(&mut path, &key),
            LocationSegment::Index(index) => push_index(&mut path, index),
        }
    }
    let found = || Kind::of(error.instance()).name();
    let mut violation = match error.kind() {
        Error::Required { property } => {
            push_name(&mut path, property.as_str().unwrap_or_default());
            missing("a value")
        }
        Error::AdditionalProperties { unexpected } | Error::UnevaluatedProperties { unexpected } => {
            push_name(&mut path, unexpected.first().map_or("*", String::as_str));
            undeclared()
        }
        Error::Type { kind: TypeKind::Single(name) } => {
            unmet(Reason::WrongType, &format!("the type {name}"), found())
        }
        Error::Type { kind: TypeKind::Multiple(names) } => {
            unmet(Reason::WrongType, &format!("the type {}", alternatives(names.iter())), found())
        }
        Error::BacktrackLimitExceeded { .. } => too_costly(),
        _ => {
            let expected = format!("a value that meets #{}", clip(error.schema_path().as_str()));
            unmet(Reason::Constraint, &expected, &format!("{} that does not", found()))
        }
    };
    violation.path = path;
    violation
}
