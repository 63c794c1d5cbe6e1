//! Says what is wrong with a value, once the fast check has refused it.

use super::{AvroValidator, Index, Op};
use crate::validate::scan::{not_utf8, unreadable};
use crate::validate::{Reason, Violation};
use crate::wire::{ReadError, Reader};

impl AvroValidator {
    #[cold]
    pub(super) fn locate(&self, violation: Violation, label: Option<Index>) -> Violation {
        let label_at = |index: Option<Index>| self.labels.get(index? as usize);
        let path: Vec<_> = std::iter::successors(label_at(label), |label| label_at(label.inner)).collect();
        let names = path.iter().rev().map(|label| &self.field_names[label.field_name as usize]);
        names.fold(violation, |violation, name| violation.in_field(name))
    }
}

#[cold]
pub(super) fn explain(validator: &AvroValidator, op: Op, data: &[u8], at: usize) -> Violation {
    let rest = &data[at..];
    let constraint = |expected: &str, found| Violation::expected(Reason::Constraint, expected, found);
    let outside_the_day = || constraint("a time of day", "a number outside the day");
    let found = match op {
        Op::Boolean => fixed(rest, 1, "a boolean")
            .map(|()| Violation::expected(Reason::OutOfRange, "a boolean", "a byte other than 0 or 1")),
        Op::Int => long(rest, "an int").map(|_| wider_than_int("an int")),
        Op::Long => long(rest, "a long").map(|_| malformed("a long")),
        Op::Skip(size) => {
            fixed(rest, size as usize, &format!("a value of {size} bytes")).map(|()| malformed("a value"))
        }
        Op::Bytes => sized(rest, "bytes").map(|()| malformed("bytes")),
        Op::String => sized(rest, "a string").map(|()| not_utf8()),
        Op::Enum { symbols } => Ok(index(rest, symbols as usize, "an enum's index")),
        Op::TimeMillis | Op::TimeMicros => long(rest, "a time of day").map(|_| outside_the_day()),
        Op::Uuid => sized(rest, "a UUID").map(|()| constraint("a UUID", "other text")),
        Op::BigDecimal => sized(rest, "a big-decimal").map(|()| constraint("a big-decimal", "other bytes")),
        Op::Decimal(decimal) => {
            let precision = &validator.decimals[decimal as usize];
            let expected = format!("a decimal of at most {} digits", precision.digits);
            match precision.size {
                Some(size) => fixed(rest, size, &expected),
                None if rest.first() == Some(&0) => Err(constraint(&expected, "no bytes")),
                None => sized(rest, &expected),
            }
            .map(|()| constraint(&expected, "more digits"))
        }
        Op::Union(_) | Op::Record(_) | Op::Array(_) | Op::Map(_) => Ok(malformed("a value")),
    };
    found.unwrap_or_else(|unreadable| unreadable)
}

#[cold]
pub(super) fn branch(data: &[u8], at: usize, branches: usize) -> Violation {
    index(&data[at..], branches, "a union's index")
}

#[cold]
pub(super) fn key(validator: &AvroValidator, data: &[u8], at: usize) -> Violation {
    explain(validator, Op::String, data, at).in_field("key")
}

#[cold]
pub(super) fn block(data: &[u8], at: usize) -> Violation {
    const COUNT: &str = "a block's count of items";
    let mut reader = Reader::new(&data[at..]);
    match reader.zigzag() {
        Ok(_) => sized(reader.rest(), "a block").err().unwrap_or_else(|| malformed(COUNT)),
        Err(error) => unreadable(error, COUNT),
    }
}

#[cold]
pub(super) fn block_size() -> Violation {
    Violation::expected(Reason::Malformed, "a block of the size that it states", "items of another size")
}

fn index(rest: &[u8], limit: usize, what: &str) -> Violation {
    let expected = format!("{what} below {limit}");
    match long(rest, &expected) {
        Ok(..0) => Violation::expected(Reason::OutOfRange, expected, "a negative one"),
        Ok(found) if found as u64 >= limit as u64 => {
            Violation::expected(Reason::OutOfRange, expected, "a larger one")
        }
        Ok(_) => wider_than_int(&expected),
        Err(violation) => violation,
    }
}

fn long(rest: &[u8], expected: &str) -> Result<i64, Violation> {
    Reader::new(rest).zigzag().map_err(|error| unreadable(error, expected))
}

fn fixed(rest: &[u8], size: usize, expected: &str) -> Result<(), Violation> {
    if size > rest.len() { Err(unreadable(ReadError::Truncated, expected)) } else { Ok(()) }
}

fn sized(rest: &[u8], expected: &str) -> Result<(), Violation> {
    let mut reader = Reader::new(rest);
    let length = reader.zigzag().map_err(|error| unreadable(error, expected))?;
    match usize::try_from(length) {
        Ok(length) => fixed(reader.rest(), length, expected),
        Err(_) => Err(Violation::expected(Reason::Malformed, expected, "a negative length")),
    }
}

fn wider_than_int(expected: &str) -> Violation {
    Violation::expected(Reason::OutOfRange, expected, "a varint of more than 32 bits")
}

fn malformed(expected: &str) -> Violation {
    Violation::expected(Reason::Malformed, expected, "bytes that do not encode one")
}
