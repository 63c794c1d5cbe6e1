//! A definition with its validators, compiled once for all the topics that use it.

use std::sync::{Arc, OnceLock};

use super::{Strictness, Validator};
use crate::schema::{Definition, SchemaError, Source};

#[derive(Debug)]
pub struct Compiled {
    definition: Definition,
    lenient: Arc<Validator>,
    strict: OnceLock<Result<Arc<Validator>, SchemaError>>,
}

impl Compiled {
    pub fn new(definition: Definition) -> Result<Self, SchemaError> {
        let lenient = Arc::new(Validator::compile(&definition, Strictness::Lenient)?);
        Ok(Self { definition, lenient, strict: OnceLock::new() })
    }

    pub fn from_source(source: &Source) -> Result<Self, SchemaError> {
        Self::new(Definition::parse(source)?)
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    pub fn validator(&self, strictness: Strictness) -> Result<Arc<Validator>, SchemaError> {
        match strictness {
            Strictness::Lenient => Ok(self.lenient.clone()),
            Strictness::Strict => self
                .strict
                .get_or_init(|| Validator::compile(&self.definition, strictness).map(Arc::new))
                .clone(),
        }
    }
}
