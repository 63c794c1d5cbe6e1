//! The schemas API on the embedded store.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::call::{Call, Operation, not_found};
use crate::admin::body;
use crate::admin::failure::Failure;
use crate::registry::store::{Store, TopicVersion, check_topic_schema};

pub async fn answer(store: &Store, operation: Operation, call: &Call) -> Result<Response, Failure> {
    let (topic, caller) = (call.target.topic(), &call.caller);
    let body = match operation {
        Operation::Get => describe(&store.topic_schema(&topic, call.version).await?.ok_or_else(not_found)?),
        Operation::List => {
            json!({ "getSchemaResponses": store.topic_schemas(&topic).await?.iter().map(describe).collect::<Value>() })
        }
        Operation::Metadata => {
            let place = |stored: &TopicVersion| json!({ "ledgerId": 0, "entryId": stored.version, "version": stored.version });
            let index: Vec<_> = store.topic_schemas(&topic).await?.iter().map(place).collect();
            let Some(info) = index.last() else { return Ok(().into_response()) };
            json!({ "info": info, "index": index })
        }
        Operation::Upload => {
            json!({ "version": { "version": store.upload_topic_schema(&topic, call.schema().await?, caller).await? } })
        }
        Operation::Delete => {
            json!({ "version": store.delete_topic_schemas(&topic, call.flag("force"), caller).await? })
        }
        Operation::Test => {
            let strategy = store.topic_strategy(&topic).await?;
            check_topic_schema(strategy, store.topic_schemas(&topic).await?, call.schema().await?).await?;
            let body = json!({ "compatibility": true, "schemaCompatibilityStrategy": strategy });
            return Ok((StatusCode::ACCEPTED, Json(body)).into_response());
        }
        Operation::FindVersion => {
            // Unlike an upload, this compares the text.
            let (schema, history) = (call.schema().await?, store.topic_schemas(&topic).await?);
            let found = history.iter().find(|stored| stored.schema.data == schema.data);
            json!({ "version": found.map_or(-1, |stored| stored.version) })
        }
        Operation::GetStrategy => match store.strategy(&call.target.key()?).await? {
            Some(strategy) => json!(strategy),
            None if !call.target.is_topic() => json!("UNDEFINED"),
            None if call.flag("applied") => json!(store.topic_strategy(&topic).await?),
            None => return Ok(().into_response()),
        },
        Operation::SetStrategy | Operation::RemoveStrategy => {
            let is_set =
                operation == Operation::SetStrategy && body::json::<String>(&call.body)? != "UNDEFINED";
            let strategy = is_set.then(|| body::json(&call.body)).transpose()?;
            store.set_strategy(&call.target.key()?, strategy, caller).await?;
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
    };
    Ok(Json(body).into_response())
}

fn describe(TopicVersion { version, timestamp, schema }: &TopicVersion) -> Value {
    json!({
        "version": version,
        "type": schema.type_name(),
        "timestamp": timestamp,
        "data": schema.text(),
        "properties": schema.properties,
    })
}
