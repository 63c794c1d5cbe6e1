//! Named schemas at `/schemas/{type}`, as eKuiper serves them.

mod archive;
mod imports;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::{Multipart, Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::imports::Imports;

use super::access::Caller;
use super::body::{self, Ignored};
use super::failure::Failure;
use super::registry::Registry;
use crate::registry::store::{ContractVersion, Named, NamedUpload, compute};
use crate::schema::Format;
use crate::schema::compat::Strategy;

type Shared = State<Arc<Registry>>;
type Call = (Caller, Query<Ignored>);

const IN_THE_BODY: &str = "as a field of the body";

pub fn routes() -> Router<Arc<Registry>> {
    Router::new()
        .route("/schemas/{type}", get(list).post(create))
        .route("/schemas/{type}/{name}", get(describe).put(update).delete(delete))
        .route("/schemas/{type}/{name}/upload", put(upload))
        .route("/schemas/{type}/{name}/versions", get(versions))
        .route("/schemas/{type}/{name}/versions/{revision}", get(describe))
}

#[derive(Deserialize)]
struct Target {
    r#type: String,
    #[serde(default)]
    name: String,
    revision: Option<i64>,
}

impl Target {
    fn format(&self) -> Result<Format, Failure> {
        match self.r#type.as_str() {
            "protobuf" => Ok(Format::Protobuf),
            "avro" => Ok(Format::Avro),
            "json-schema" => Ok(Format::JsonSchema),
            "custom" => Err(no_native_code()),
            other => {
                Err(Failure::invalid(format!("the type {other:?} is not protobuf, avro or json-schema")))
            }
        }
    }

    fn is(&self, state: &str) -> String {
        format!("{} schema {} is {state}", self.r#type, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    name: String,
    /// Text, or for the JSON types the document itself.
    content: Value,
    file: String,
    version: String,
    #[serde(rename = "soFile")]
    so_file: String,
    message: Option<String>,
    compatibility: Option<Strategy>,
    #[serde(flatten)]
    ignored: Ignored,
}

impl Request {
    async fn content(&self, imports: &Imports) -> Result<Vec<u8>, Failure> {
        if !self.so_file.is_empty() {
            return Err(no_native_code());
        }
        let inline = match &self.content {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            document => document.to_string(),
        };
        match (inline.is_empty(), self.file.is_empty()) {
            (false, true) => Ok(inline.into()),
            (true, false) => imports.read(&self.file).await,
            _ => Err(Failure::invalid("give either `content` or `file`")),
        }
    }
}

fn no_native_code() -> Failure {
    Failure::invalid("`soFile` and custom formats are not supported: the proxy loads no native code")
}

/// Tells whether the name is new.
async fn save(
    registry: &Registry,
    target: &Target,
    (request, content): (Request, Vec<u8>),
    may_update: bool,
    (Caller(caller), Query(query)): Call,
) -> Result<bool, Failure> {
    body::refuse_stray_compatibility(query.keys().chain(request.ignored.keys()), IN_THE_BODY)?;
    let (format, name) = (target.format()?, target.name.clone());
    let mut source = compute(move || archive::source(format, &name, content)).await?;
    source.message = request.message;
    let upload = NamedUpload { source, label: request.version, strategy: request.compatibility, may_update };
    let is_new = registry.store.upload_named(&target.name, upload, &caller).await?;
    registry.changed().await;
    Ok(is_new)
}

async fn list(State(registry): Shared, Path(target): Path<Target>) -> Result<Json<Vec<String>>, Failure> {
    Ok(Json(registry.store.named_schemas(target.format()?).await?))
}

async fn create(
    State(registry): Shared,
    Path(mut target): Path<Target>,
    call: Call,
    body: Bytes,
) -> Result<(StatusCode, String), Failure> {
    let request: Request = body::json(&body)?;
    target.name.clone_from(&request.name);
    let content = request.content(&registry.imports).await?;
    save(&registry, &target, (request, content), false, call).await?;
    Ok((StatusCode::CREATED, target.is("created")))
}

async fn update(
    State(registry): Shared,
    Path(target): Path<Target>,
    call: Call,
    body: Bytes,
) -> Result<String, Failure> {
    let request: Request = body::json(&body)?;
    if !request.name.is_empty() && request.name != target.name {
        return Err(Failure::invalid("the name in the body differs from the one in the path"));
    }
    let content = request.content(&registry.imports).await?;
    save(&registry, &target, (request, content), true, call).await?;
    Ok(target.is("updated"))
}

async fn upload(
    State(registry): Shared,
    Path(target): Path<Target>,
    call: Call,
    form: Result<Multipart, MultipartRejection>,
) -> Result<(StatusCode, Json<Value>), Failure> {
    let form = form.map_err(|_| {
        Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the request must be multipart/form-data")
    })?;
    let is_new = save(&registry, &target, read_form(form).await?, true, call).await?;
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(json!({ "type": target.r#type, "name": target.name }))))
}

async fn read_form(mut form: Multipart) -> Result<(Request, Vec<u8>), Failure> {
    let unreadable = |error: MultipartError| Failure::new(error.status(), error.body_text());
    let (mut fields, mut content) = (Map::new(), None);
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        match field.name().unwrap_or_default().to_owned().as_str() {
            "file" if content.is_some() => {
                return Err(Failure::invalid("send one `file`: a zip can hold imports"));
            }
            "file" => content = Some(field.bytes().await.map_err(unreadable)?),
            "soFile" => return Err(no_native_code()),
            name @ ("version" | "message" | "compatibility") => {
                fields.insert(name.into(), field.text().await.map_err(unreadable)?.into());
            }
            other => body::refuse_stray_compatibility([&other.to_owned()], IN_THE_BODY)?,
        }
    }
    let content = content.ok_or_else(|| Failure::invalid("the form has no `file`"))?;
    Ok((serde_json::from_value(fields.into()).map_err(Failure::invalid)?, content.into()))
}

async fn describe(State(registry): Shared, Path(target): Path<Target>) -> Result<Json<Value>, Failure> {
    let Named { source, version, strategy } =
        registry.store.named(target.format()?, &target.name, target.revision).await?;
    let mut described = json!(version);
    let mut set = |key: &str, value: Value| {
        if !value.is_null() {
            described[key] = value;
        }
    };
    set("type", target.r#type.into());
    set("name", target.name.into());
    set("file", source.name.into());
    set("imports", source.imports.into_keys().collect());
    set("message", source.message.into());
    set("compatibility", json!(strategy));
    match encoding_rs::UTF_8.decode(&source.content) {
        (text, _, false) => set("content", text.into()),
        _ => set("contentBase64", BASE64_STANDARD.encode(&source.content).into()),
    }
    Ok(Json(described))
}

async fn versions(
    State(registry): Shared,
    Path(target): Path<Target>,
) -> Result<Json<Vec<ContractVersion>>, Failure> {
    Ok(Json(registry.store.named_versions(target.format()?, &target.name).await?))
}

async fn delete(
    State(registry): Shared,
    Path(target): Path<Target>,
    Caller(caller): Caller,
) -> Result<String, Failure> {
    registry.store.delete_named(target.format()?, &target.name, &registry.bound(), &caller).await?;
    Ok(target.is("deleted"))
}
