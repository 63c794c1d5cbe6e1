//! `GET /api/topic`: what one topic's messages are checked against.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Failure, Home, Page, outline};
use crate::policy::rules::Rule;
use crate::policy::{Contract, Topic, TopicSchema};
use crate::pulsar::{Cluster, Registered, SchemaKey};
use crate::registry::{Freshness, Unavailable, confluent};
use crate::schema::Definition;
use crate::validate::Strictness;

/// Each one costs a request to the registry.
const VERSIONS_SHOWN: i64 = 20;
const REQUESTS_AT_ONCE: usize = 4;

#[derive(Deserialize)]
pub struct Named {
    topic: String,
}

#[derive(Serialize)]
struct Version {
    number: i64,
    r#type: Value,
    /// What a Kafka record names it by.
    id: Option<u64>,
    text: String,
    /// Why it cannot be compiled.
    fault: Option<String>,
}

pub async fn get(State(page): State<Arc<Page>>, Query(named): Query<Named>) -> Result<Json<Value>, Failure> {
    let (topic, home) = page.find(&named.topic)?;
    let policy = page.services.rulebook.for_topic(&topic);
    let versions = match home {
        Home::Pulsar(cluster) => pulsar_versions(cluster, &topic).await,
        Home::Kafka(schemas) => {
            schemas.versions(&topic).await.map(|all| all.into_iter().map(kafka_version).collect())
        }
    };
    Ok(Json(json!({
        "name": topic.as_str(),
        "mode": policy.mode,
        "strict": policy.strictness == Strictness::Strict,
        "quarantine": policy.quarantine.as_ref().map(Topic::as_str),
        "rules": policy.rules.iter().map(Rule::expression).collect::<Vec<_>>(),
        "contract": policy.contract.map(contract),
        "versions": versions.as_deref().unwrap_or_default(),
        "versions_fault": versions.as_ref().err().map(Unavailable::to_string),
    })))
}

fn contract(Contract { name, schema }: Contract) -> Value {
    let text = schema.as_ref().and_then(|schema| outline::of(schema.definition()));
    json!({ "name": name, "exists": schema.is_some(), "text": text })
}

/// `None` is the latest version.
pub async fn registered(
    cluster: &Cluster,
    topic: &Topic,
    version: Option<i64>,
) -> Result<Arc<Registered>, Unavailable> {
    let key = SchemaKey { topic: topic.clone(), version };
    Ok(cluster.schemas.get(&key, Freshness::Now).await?.value().clone())
}

/// The newest first.
async fn pulsar_versions(cluster: &Cluster, topic: &Topic) -> Result<Vec<Version>, Unavailable> {
    let Some(latest) = pulsar_version(&*registered(cluster, topic, None).await?) else {
        return Ok(Vec::new());
    };
    let older = stream::iter(((latest.number - VERSIONS_SHOWN + 1).max(0)..latest.number).rev())
        .map(|number| registered(cluster, topic, Some(number)))
        .buffered(REQUESTS_AT_ONCE);
    let older: Vec<_> = older.try_collect().await?;
    Ok(std::iter::once(latest).chain(older.iter().filter_map(|older| pulsar_version(older))).collect())
}

fn pulsar_version(registered: &Registered) -> Option<Version> {
    let (number, written) = registered.found.as_ref()?;
    let (mut text, mut fault) = (written.text(), None);
    match &registered.schema {
        TopicSchema::Known(compiled) if matches!(compiled.definition(), Definition::Protobuf(_)) => {
            text = outline::of(compiled.definition()).unwrap_or(text);
        }
        TopicSchema::Unusable(error) => fault = Some(error.to_string()),
        _ => {}
    }
    Some(Version { number: *number, r#type: written.type_name().into(), id: None, text, fault })
}

fn kafka_version(confluent::Version { version, id, format, text }: confluent::Version) -> Version {
    Version { number: version.into(), r#type: json!(format), id: Some(id), text, fault: None }
}
