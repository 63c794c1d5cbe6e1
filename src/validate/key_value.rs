//! Pulsar's KEY_VALUE type.

use super::scan::unreadable;
use super::{Strictness, Validator, Violation};
use crate::schema::{KeyValue, SchemaError};
use crate::wire::Reader;

#[derive(Debug)]
pub(super) struct KeyValueValidator {
    key: Validator,
    value: Validator,
    separated: bool,
}

impl KeyValueValidator {
    pub(super) fn new(pair: &KeyValue, strictness: Strictness) -> Result<Self, SchemaError> {
        let key = Validator::compile(&pair.key, strictness)?;
        Ok(Self { key, value: Validator::compile(&pair.value, strictness)?, separated: pair.separated })
    }

    pub(super) fn separate_key(&self) -> Option<&Validator> {
        self.separated.then_some(&self.key)
    }

    pub(super) fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        if self.separated {
            return self.value.check(payload);
        }
        let mut reader = Reader::new(payload);
        for (side, validator) in [("key", &self.key), ("value", &self.value)] {
            match reader.nullable() {
                Ok(half) => half.map_or(Ok(()), |half| validator.check(half)),
                Err(error) => Err(unreadable(error, "a length and that many bytes")),
            }
            .map_err(|violation| violation.in_field(side))?;
        }
        if reader.is_empty() { Ok(()) } else { Err(Violation::trailing(reader.rest().len())) }
    }
}
