//! Words for a failure. They name what the schema declares, and never what a payload holds.

use std::fmt::Write;

use foldhash::HashSet;

use super::plan::{Count, clip};
use super::survey::Step;
use super::walk::{Cause, Fault};
use crate::validate::{Reason, Violation};

/// The names of a schema's fields. Any other key may be data, as in a map, so a path shows `*` for it.
#[derive(Debug, Default)]
pub struct Declared(HashSet<Box<str>>);

impl Declared {
    pub fn add(&mut self, name: &str) {
        if !self.0.contains(name) {
            self.0.insert(name.into());
        }
    }

    pub fn push_key(&self, path: &mut String, key: &str) {
        let known = self.0.contains(key) || self.0.contains(key.to_lowercase().as_str());
        push_name(path, if known { key } else { "*" });
    }
}

pub fn push_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    if name.len() < 64 && name.bytes().all(|byte| byte.is_ascii_graphic()) {
        path.push_str(name)
    } else {
        path.push_str(&clip(name))
    }
}

pub fn push_index(path: &mut String, index: usize) {
    let _ = write!(path, "[{index}]");
}

/// `steps` lead to the fault's position, from the inside out.
pub fn violation(fault: &Fault<'_>, steps: &[Step<'_>], declared: &Declared) -> Violation {
    let mut path = String::with_capacity(64);
    for step in steps.iter().rev() {
        match step {
            Step::Index(index) => push_index(&mut path, *index),
            Step::Key(key) if key.start == fault.at && matches!(fault.cause, Cause::Undeclared) => {
                push_name(&mut path, &key.decode());
            }
            Step::Key(key) => declared.push_key(&mut path, &key.decode()),
        }
    }
    let mut violation = match fault.cause {
        Cause::Unmet(reason, expected, found) => unmet(reason, expected, found),
        Cause::Miscounted(allowed, things, count) => miscounted(allowed, things, count),
        Cause::Missing(name, node) => {
            push_name(&mut path, name);
            missing(&node.expected)
        }
        Cause::Undeclared => undeclared(),
    };
    if matches!(steps.first(), Some(Step::Key(key)) if key.start == fault.at)
        && violation.reason != Reason::UnknownField
    {
        violation.message.push_str(", in the key");
    }
    if fault.closest {
        violation.message.push_str(" (no alternative matches, and this one comes closest)");
    }
    violation.path = path;
    violation
}

pub fn unmet(reason: Reason, expected: &str, found: &str) -> Violation {
    Violation::new(reason, ["expected ", expected, ", found ", found].concat())
}

pub fn missing(expected: &str) -> Violation {
    unmet(Reason::MissingField, expected, "nothing: the field is missing")
}

pub fn undeclared() -> Violation {
    unmet(Reason::UnknownField, "only declared fields", "an undeclared one")
}

pub fn too_costly() -> Violation {
    Violation::new(Reason::TooLarge, "the schema's patterns or alternatives take too long on this value")
}

pub fn not_json() -> Violation {
    Violation::new(Reason::Malformed, "the text is not JSON")
}

fn miscounted(allowed: Count, things: &str, count: usize) -> Violation {
    let expected = match allowed {
        Count { min, max } if min == max => format!("exactly {min} {things}"),
        Count { min, .. } if count < min => format!("at least {min} {things}"),
        Count { max, .. } => format!("at most {max} {things}"),
    };
    unmet(Reason::Constraint, &expected, if count < allowed.min { "fewer" } else { "more" })
}
