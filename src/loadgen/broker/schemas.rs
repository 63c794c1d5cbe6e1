//! Where the stand-in broker keeps its topics' schemas.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::ensure;
use futures_util::future::BoxFuture;

use crate::policy::Topic;
use crate::registry::store::Store;
use crate::schema::pulsar::PulsarSchema;

const MAX_BYTES: usize = 256 << 20;
const BYTES_PER_VERSION: usize = 256;

pub trait Schemas: Send + Sync {
    /// The version of a schema that the topic has already, or else its new one.
    fn register<'a>(&'a self, topic: &'a Topic, schema: PulsarSchema) -> BoxFuture<'a, anyhow::Result<i64>>;

    /// One version, or the latest, with its number.
    fn get<'a>(
        &'a self,
        topic: &'a Topic,
        version: Option<i64>,
    ) -> BoxFuture<'a, anyhow::Result<Option<(i64, PulsarSchema)>>>;
}

/// The proxy's own store, which checks compatibility and which its schemas API can run on.
impl Schemas for Store {
    fn register<'a>(&'a self, topic: &'a Topic, schema: PulsarSchema) -> BoxFuture<'a, anyhow::Result<i64>> {
        Box::pin(async { Ok(self.upload_topic_schema(topic, schema, "a Pulsar client").await?) })
    }

    fn get<'a>(
        &'a self,
        topic: &'a Topic,
        version: Option<i64>,
    ) -> BoxFuture<'a, anyhow::Result<Option<(i64, PulsarSchema)>>> {
        Box::pin(async move {
            Ok(self.topic_schema(topic, version).await?.map(|found| (found.version, found.schema)))
        })
    }
}

/// Takes any change of schema, as a broker does under ALWAYS_COMPATIBLE.
#[derive(Default)]
pub struct SchemasInMemory(Mutex<Histories>);

#[derive(Default)]
struct Histories {
    by_topic: HashMap<Topic, Vec<PulsarSchema>>,
    bytes: usize,
}

impl Schemas for SchemasInMemory {
    fn register<'a>(&'a self, topic: &'a Topic, schema: PulsarSchema) -> BoxFuture<'a, anyhow::Result<i64>> {
        Box::pin(async move {
            let Histories { by_topic, bytes } = &mut *self.0.lock().unwrap();
            let known = by_topic.get(topic).and_then(|history| history.iter().position(|old| *old == schema));
            if let Some(version) = known {
                return Ok(version as i64);
            }
            ensure!(*bytes < MAX_BYTES, "the stand-in broker has no room for more schemas");
            let properties: usize =
                schema.properties.iter().map(|(key, value)| key.len() + value.len()).sum();
            *bytes += BYTES_PER_VERSION + topic.as_str().len() + schema.data.len() + properties;
            let history = by_topic.entry(topic.clone()).or_default();
            history.push(schema);
            Ok(history.len() as i64 - 1)
        })
    }

    fn get<'a>(
        &'a self,
        topic: &'a Topic,
        version: Option<i64>,
    ) -> BoxFuture<'a, anyhow::Result<Option<(i64, PulsarSchema)>>> {
        let found = self.0.lock().unwrap().by_topic.get(topic).and_then(|history| {
            let version = version.unwrap_or(history.len() as i64 - 1);
            Some((version, history.get(usize::try_from(version).ok()?)?.clone()))
        });
        Box::pin(async { Ok(found) })
    }
}
