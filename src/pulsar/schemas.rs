//! The broker's registry as a source of compiled schemas.

use std::fmt;
use std::sync::{Arc, Weak};

use dashmap::DashMap;

use super::client::{Client, Error};
use super::codec::numbers::code;
use crate::policy::{Topic, TopicSchema};
use crate::registry::{Source, Unavailable};
use crate::schema::pulsar::PulsarSchema;
use crate::schema::{Definition, SchemaError};
use crate::validate::Compiled;

/// A compiled schema takes some multiple of its text.
const BYTES_PER_DEFINITION_BYTE: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SchemaKey {
    pub topic: Topic,
    /// `None` follows the latest.
    pub version: Option<i64>,
}

impl fmt::Display for SchemaKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            Some(version) => write!(f, "version {version} of {}", self.topic),
            None => write!(f, "the latest of {}", self.topic),
        }
    }
}

/// What the registry has under one key.
#[derive(Debug)]
pub struct Registered {
    /// The version's number and its definition, unless there is no such schema.
    pub found: Option<(i64, Arc<PulsarSchema>)>,
    pub schema: TopicSchema,
}

impl Registered {
    pub fn nothing(version: Option<i64>) -> Self {
        Self { found: None, schema: if version.is_some() { TopicSchema::Unknown } else { TopicSchema::None } }
    }

    /// Such as `AVRO version 3`.
    pub fn label(&self) -> Option<String> {
        let (number, definition) =
            self.found.as_ref().filter(|_| !matches!(self.schema, TopicSchema::None))?;
        Some(format!("{} version {number}", definition.type_name()))
    }
}

pub struct BrokerSchemas {
    client: Arc<Client>,
    /// Topics with one definition share one compiled form.
    compiled: DashMap<Arc<PulsarSchema>, Weak<Compiled>>,
}

impl BrokerSchemas {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, compiled: DashMap::new() }
    }

    async fn compile(&self, definition: PulsarSchema) -> (Arc<PulsarSchema>, TopicSchema) {
        if let Some(shared) = self.compiled.get(&definition)
            && let Some(compiled) = shared.upgrade()
        {
            return (shared.key().clone(), TopicSchema::Known(compiled));
        }
        let definition = Arc::new(definition);
        let compiling = definition.clone();
        let schema = tokio::task::spawn_blocking(move || compile(&compiling)).await;
        let schema = schema.unwrap_or_else(|panic| TopicSchema::Unusable(SchemaError::new(panic)));
        if let TopicSchema::Known(compiled) = &schema {
            // Sweeping once in a while keeps the cost of an insertion constant.
            if fastrand::usize(..=self.compiled.len()) < 8 {
                self.compiled.retain(|_, compiled| compiled.strong_count() > 0);
            }
            self.compiled.insert(definition.clone(), Arc::downgrade(compiled));
        }
        (definition, schema)
    }
}

pub(super) fn compile(definition: &PulsarSchema) -> TopicSchema {
    match definition.definition() {
        Ok(Definition::Bytes) => TopicSchema::None,
        parsed => parsed
            .and_then(Compiled::new)
            .map(Arc::new)
            .map_or_else(TopicSchema::Unusable, TopicSchema::Known),
    }
}

impl Source for BrokerSchemas {
    type Key = SchemaKey;
    type Value = Registered;

    async fn fetch(
        &self,
        key: &SchemaKey,
        known: Option<Arc<Registered>>,
    ) -> Result<Arc<Registered>, Unavailable> {
        let found = self.client.schema(&key.topic, key.version).await.map_err(|error| match error {
            Error::Refused { code: code::AUTHENTICATION | code::AUTHORIZATION, message } => Unavailable(
                format!("the broker refuses the proxy's own role (see pulsar.token_file): {message}"),
            ),
            error => Unavailable(error.to_string()),
        })?;
        // A number can come to name another schema, so it is the definitions that are compared.
        let unchanged = |known: &Arc<Registered>| {
            known.found.as_ref().map(|(number, schema)| (number, &**schema))
                == found.as_ref().map(|(number, schema)| (number, schema))
        };
        if let Some(known) = known.filter(unchanged) {
            return Ok(known);
        }
        let Some((number, definition)) = found else { return Ok(Registered::nothing(key.version).into()) };
        let (definition, schema) = self.compile(definition).await;
        Ok(Registered { found: Some((number, definition)), schema }.into())
    }

    fn serves_through_an_outage(value: &Registered) -> bool {
        !matches!(value.schema, TopicSchema::Unknown)
    }

    fn bytes(value: &Registered) -> usize {
        value.found.as_ref().map_or(0, |(_, definition)| definition.data.len() * BYTES_PER_DEFINITION_BYTE)
    }
}
