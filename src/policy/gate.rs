//! Every check that one topic's messages of one schema version must pass.

use std::sync::Arc;

use super::TopicPolicy;
use super::rules::BoundRules;
use crate::schema::SchemaError;
use crate::validate::{Compiled, Reason, Validator, Violation};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Valid,
    /// There is nothing to check it against, or under `audit` no way to.
    Unchecked,
    Invalid(Violation),
}

/// What the broker's registry says that a message must be.
#[derive(Debug, Clone)]
pub enum TopicSchema {
    /// The topic has no schema.
    None,
    Known(Arc<Compiled>),
    /// The message names a schema that the topic does not have.
    Unknown,
    Unusable(SchemaError),
}

/// Built once for a producer, so that a verdict needs no look-up.
#[derive(Debug)]
pub struct Gate {
    schema: Option<Arc<Validator>>,
    contract: Option<(String, Arc<Validator>)>,
    rules: Option<BoundRules>,
    allow_null: bool,
    /// The verdict on every message, where none depends on its bytes.
    fixed: Option<Verdict>,
}

impl Gate {
    pub fn new(policy: &TopicPolicy, schema: &TopicSchema) -> Self {
        Self::try_new(policy, schema).unwrap_or_else(|violation| {
            let merely_uncheckable = violation.reason == Reason::UnusableSchema && !policy.mode.blocks();
            Self::always(if merely_uncheckable { Verdict::Unchecked } else { Verdict::Invalid(violation) })
        })
    }

    fn always(verdict: Verdict) -> Self {
        Self { schema: None, contract: None, rules: None, allow_null: true, fixed: Some(verdict) }
    }

    fn try_new(policy: &TopicPolicy, schema: &TopicSchema) -> Result<Self, Violation> {
        let unusable =
            |error| Violation::new(Reason::UnusableSchema, format!("the schema cannot be used: {error}"));
        let schema = match schema {
            TopicSchema::None => None,
            TopicSchema::Known(schema) => Some(schema),
            TopicSchema::Unknown => {
                return Err(Violation::new(Reason::UnknownSchema, "the topic has no such schema version"));
            }
            TopicSchema::Unusable(error) => return Err(unusable(error.clone())),
        };
        let contract = match &policy.contract {
            Some(contract) => Some((
                contract.name.clone(),
                contract.schema.as_ref().ok_or_else(|| {
                    Violation::new(
                        Reason::UnusableSchema,
                        format!("the contract {:?} does not exist", contract.name),
                    )
                })?,
            )),
            None => None,
        };
        if schema.is_none() && contract.is_none() && policy.rules.is_empty() && policy.allow_null {
            return Ok(Self::always(Verdict::Unchecked));
        }
        let decoded_by = contract.as_ref().map(|(_, contract)| *contract).or(schema);
        let validator = |compiled: &Arc<Compiled>| compiled.validator(policy.strictness).map_err(unusable);
        Ok(Self {
            schema: schema.map(validator).transpose()?,
            contract: contract.map(|(name, contract)| validator(contract).map(|v| (name, v))).transpose()?,
            rules: (!policy.rules.is_empty())
                .then(|| BoundRules::new(&policy.rules, decoded_by.map(|compiled| compiled.definition()))),
            allow_null: policy.allow_null,
            fixed: None,
        })
    }

    /// The verdict on every message, if there is no need to look at any.
    pub fn fixed_verdict(&self) -> Option<&Verdict> {
        self.fixed.as_ref()
    }

    /// For a separated KEY_VALUE schema, the validator of the message's key.
    pub fn key_validator(&self) -> Option<&Validator> {
        self.schema.as_ref()?.separate_key()
    }

    /// Judges one value; `None` is a null.
    #[inline]
    pub fn judge(&self, value: Option<&[u8]>) -> Verdict {
        match &self.fixed {
            Some(verdict) => verdict.clone(),
            None => self.check(value).map_or_else(Verdict::Invalid, |()| Verdict::Valid),
        }
    }

    #[inline]
    fn check(&self, value: Option<&[u8]>) -> Result<(), Violation> {
        let Some(payload) = value else {
            if self.allow_null {
                return Ok(());
            }
            return Err(Violation::expected(Reason::NullValue, "a value", "null"));
        };
        if let Some(schema) = &self.schema {
            schema.check(payload)?;
        }
        if let Some((name, contract)) = &self.contract {
            contract.check(payload).map_err(|mut violation| {
                violation.message += &format!(" (contract {name})");
                violation
            })?;
        }
        self.rules.as_ref().map_or(Ok(()), |rules| rules.check(payload))
    }
}
