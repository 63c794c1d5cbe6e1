//! Topics' schemas, numbered and deleted as a Pulsar broker does it.

use super::session::Session;
use super::versions::Version;
use super::{Error, Key, Kind, Store, compute};
use crate::policy::Topic;
use crate::schema::Definition;
use crate::schema::compat::{self, Strategy};
use crate::schema::pulsar::PulsarSchema;
use crate::validate::Compiled;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicVersion {
    pub version: i64,
    /// Milliseconds since 1970.
    pub timestamp: i64,
    pub schema: PulsarSchema,
}

impl Key {
    /// A persistent and a non-persistent topic of one name share their history.
    pub fn topic(topic: &Topic) -> Result<Self, Error> {
        Self::new(Kind::Topic, topic.as_str().split_once("://").map_or(topic.as_str(), |(_, name)| name))
    }

    fn namespace(&self) -> Self {
        let name = self.name.splitn(3, '/').take(2).collect::<Vec<_>>().join("/");
        Self { kind: Kind::Namespace, name }
    }
}

impl Store {
    /// `None` asks for the latest.
    pub async fn topic_schema(
        &self,
        topic: &Topic,
        version: Option<i64>,
    ) -> Result<Option<TopicVersion>, Error> {
        self.read().await?.version(&Key::topic(topic)?, version).await?.map(decode).transpose()
    }

    /// Oldest first.
    pub async fn topic_schemas(&self, topic: &Topic) -> Result<Vec<TopicVersion>, Error> {
        history(&mut self.read().await?, &Key::topic(topic)?).await
    }

    /// The topic's own strategy, else its namespace's, else FULL.
    pub async fn topic_strategy(&self, topic: &Topic) -> Result<Strategy, Error> {
        applied_strategy(&mut self.read().await?, &Key::topic(topic)?).await
    }

    /// Gives the schema's version, which is an existing one if the topic has the schema already.
    pub async fn upload_topic_schema(
        &self,
        topic: &Topic,
        schema: PulsarSchema,
        caller: &str,
    ) -> Result<i64, Error> {
        let key = Key::topic(topic)?;
        let version = Version::new(&schema.type_number.to_string(), schema.data.clone(), &schema.properties);
        let mut writer = self.write(caller).await?;
        let strategy = applied_strategy(&mut writer, &key).await?;
        let number = match check_topic_schema(strategy, history(&mut writer, &key).await?, schema).await? {
            Some(existing) => existing,
            None => writer.append(&key, version).await?,
        };
        writer.commit().await?;
        Ok(number)
    }

    /// Gives the number that the deletion took up, or -1 if `force` starts the numbers again.
    pub async fn delete_topic_schemas(&self, topic: &Topic, force: bool, caller: &str) -> Result<i64, Error> {
        let key = Key::topic(topic)?;
        let mut writer = self.write(caller).await?;
        writer.remove(&key, None).await?;
        let number = if force {
            writer.run(sqlx::query("DELETE FROM counters WHERE name = $1").bind(key.counter())).await?;
            -1
        } else {
            writer.next_number(&key).await?
        };
        writer.commit().await?;
        Ok(number)
    }
}

/// Whether `schema` may follow `history`. Gives its version if it is there already.
pub async fn check_topic_schema(
    strategy: Strategy,
    history: Vec<TopicVersion>,
    schema: PulsarSchema,
) -> Result<Option<i64>, Error> {
    compute(move || {
        if let Some(existing) = history.iter().find(|old| is_same_topic_schema(&old.schema, &schema)) {
            return Ok(Some(existing.version));
        }
        let new = Compiled::new(schema.definition()?)?;
        // A version that cannot be read must not bar the one that mends it.
        let compared = strategy.versions(&history).iter().filter_map(|old| old.schema.definition().ok());
        let compared: Vec<_> = compared.collect();
        compat::check(strategy, &compared.iter().collect::<Vec<_>>(), new.definition())?;
        Ok(None)
    })
    .await
}

/// As the broker sees it: properties, white space and `doc` make no new version.
fn is_same_topic_schema(one: &PulsarSchema, other: &PulsarSchema) -> bool {
    let as_avro = |schema: &PulsarSchema| match schema.definition() {
        Ok(Definition::Avro(avro) | Definition::AvroJson(avro)) => Some(avro),
        _ => None,
    };
    one.type_number == other.type_number
        && (one.data == other.data || as_avro(one).is_some_and(|avro| as_avro(other) == Some(avro)))
}

async fn applied_strategy(session: &mut Session, key: &Key) -> Result<Strategy, Error> {
    Ok(session.first_strategy([key, &key.namespace()]).await?.unwrap_or_default())
}

async fn history(session: &mut Session, key: &Key) -> Result<Vec<TopicVersion>, Error> {
    session.versions(key).await?.into_iter().map(decode).collect()
}

fn decode(stored: Version) -> Result<TopicVersion, Error> {
    let type_number = stored.head.format.parse().map_err(|error| stored.damaged(error))?;
    let schema = PulsarSchema { type_number, properties: stored.details()?, data: stored.content };
    Ok(TopicVersion { version: stored.head.number, timestamp: stored.head.created, schema })
}
