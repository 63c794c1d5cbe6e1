//! The broker's HTTP port, called as a caller or as the proxy.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::call::Target;
use crate::admin::body;
use crate::admin::failure::Failure;
use crate::net::{ClientTls, ClientTlsFiles, Secret, http_client};
use crate::policy::Topic;
use crate::pulsar;
use crate::registry::store::TopicVersion;
use crate::schema::compat::Strategy;
use crate::schema::pulsar::PulsarSchema;

const MAX_REDIRECTS: usize = 5;
const MAX_ANSWER_BYTES: usize = 64 << 20;
/// So that renewed certificates are taken up.
const CLIENT_LIFETIME: Duration = Duration::from_secs(300);
const CREDENTIAL_HEADERS: [&str; 2] = ["authorization", "x-pulsar-auth-method-name"];

pub struct Broker {
    url: Url,
    token: Option<Secret>,
    /// With no certificate, since the proxy's would become the caller's identity.
    for_callers: Clients,
    for_proxy: Clients,
    upload_turns: [tokio::sync::Mutex<()>; 16],
}

#[derive(Clone, Copy)]
pub enum Identity<'a> {
    /// With the credentials among these headers.
    Caller(&'a HeaderMap),
    Proxy,
}

pub struct Answer {
    pub status: StatusCode,
    content_type: Option<HeaderValue>,
    body: Vec<u8>,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok().filter(|_| self.status.is_success())
    }

    /// The versions that a call of `schemas` lists.
    pub fn history(&self) -> Option<Vec<TopicVersion>> {
        let read = |listed: Listed| {
            let (text, properties) = (listed.data.unwrap_or_default(), listed.properties.unwrap_or_default());
            let unknown = || PulsarSchema { type_number: -1, ..PulsarSchema::default() };
            let schema =
                PulsarSchema::from_text(&listed.r#type, &text, properties).unwrap_or_else(|_| unknown());
            TopicVersion { version: listed.version, timestamp: listed.timestamp, schema }
        };
        Some(self.json::<History>()?.versions.into_iter().map(read).collect())
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::body::Body::from(self.body)).into_response();
        response.headers_mut().extend(self.content_type.map(|value| (header::CONTENT_TYPE, value)));
        // Jetty's error pages must not run as this port's origin.
        response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
        response
    }
}

#[derive(Deserialize)]
struct History {
    #[serde(rename = "getSchemaResponses")]
    versions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    version: i64,
    r#type: String,
    #[serde(default)]
    timestamp: i64,
    data: Option<String>,
    properties: Option<BTreeMap<String, String>>,
}

impl Broker {
    /// `None` if no admin URL is set.
    pub(super) fn new(settings: &pulsar::Settings) -> Option<Self> {
        let mut url = settings.admin_url.clone()?;
        // Credentials in the URL would be lent to every caller.
        url.set_username("").and(url.set_password(None)).ok()?;
        url.path_segments_mut().ok()?.pop_if_empty().extend(["admin", "v2", ""]);
        let files = settings.access.tls.as_ref().map(ClientTls::files).cloned().unwrap_or_default();
        Some(Self {
            url,
            token: settings.access.token.clone(),
            for_callers: Clients { files: files.anonymous(), current: Mutex::default() },
            for_proxy: Clients { files, current: Mutex::default() },
            upload_turns: Default::default(),
        })
    }

    /// Whether the broker turns strangers away, and knows this caller.
    pub async fn vouches_for(&self, headers: &HeaderMap) -> bool {
        let status = async |headers: &HeaderMap| {
            self.get(Identity::Caller(headers), "clusters").await.map(|answer| answer.status).ok()
        };
        headers.contains_key(header::AUTHORIZATION)
            && status(&HeaderMap::new()).await == Some(StatusCode::UNAUTHORIZED)
            && status(headers).await == Some(StatusCode::OK)
    }

    /// Held from an upload's check to its end, so that two uploads are checked against each other.
    pub(super) async fn upload_turn(&self, topic: &Topic) -> tokio::sync::MutexGuard<'_, ()> {
        let hash = foldhash::fast::FixedState::default().hash_one(topic);
        self.upload_turns[hash as usize % self.upload_turns.len()].lock().await
    }

    /// The strategy in force for a topic whose newest schema is `latest`, if `identity` may know it.
    pub(super) async fn strategy(
        &self,
        identity: Identity<'_>,
        target: &Target,
        latest: &PulsarSchema,
    ) -> Result<Option<Strategy>, Failure> {
        let applied = self.get(identity, &format!("{}?applied=true", target.strategy_path())).await?;
        if let Some(strategy) = applied.json() {
            return Ok(Some(strategy));
        }
        // A topic can have schemas before it exists, and then only a test tells the broker's default.
        let (path, document) = (target.schemas_path("compatibility"), latest.to_document().to_string());
        let tested =
            self.send(identity, Method::POST, &path, document.into()).await?.json::<serde_json::Value>();
        match tested.and_then(|tested| Strategy::deserialize(&tested["schemaCompatibilityStrategy"]).ok()) {
            None if applied.status == StatusCode::NOT_FOUND => {
                Ok(self.get(identity, &target.namespace().strategy_path()).await?.json())
            }
            found => Ok(found),
        }
    }

    pub(super) async fn get(&self, identity: Identity<'_>, path: &str) -> Result<Answer, Failure> {
        self.send(identity, Method::GET, path, Bytes::new()).await
    }

    pub(super) async fn send(
        &self,
        identity: Identity<'_>,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<Answer, Failure> {
        self.follow(identity, method, path, body).await.map_err(|error| {
            Failure::new(StatusCode::BAD_GATEWAY, format!("cannot call the broker's HTTP port: {error:#}"))
        })
    }

    /// A broker that does not own the topic redirects to the one that does.
    async fn follow(
        &self,
        identity: Identity<'_>,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> anyhow::Result<Answer> {
        let (client, mut headers) = self.credentials(identity)?;
        headers.extend(
            [header::ACCEPT, header::CONTENT_TYPE]
                .map(|name| (name, HeaderValue::from_static("application/json"))),
        );
        let mut url = self.url.join(path)?;
        for _ in 0..=MAX_REDIRECTS {
            let request =
                client.request(method.clone(), url.clone()).headers(headers.clone()).body(body.clone());
            let response = request.send().await?;
            let (status, content_type) =
                (response.status(), response.headers().get(header::CONTENT_TYPE).cloned());
            if status != StatusCode::TEMPORARY_REDIRECT {
                return Ok(Answer {
                    status,
                    content_type,
                    body: body::download(response, MAX_ANSWER_BYTES).await?,
                });
            }
            url = url
                .join(response.headers().get(header::LOCATION).context("a redirect to nowhere")?.to_str()?)?;
            ensure!(
                url.scheme() == "https" || self.url.scheme() == "http",
                "it redirects from https to {url}"
            );
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    fn credentials(&self, identity: Identity<'_>) -> anyhow::Result<(reqwest::Client, HeaderMap)> {
        let mut headers = HeaderMap::new();
        let Identity::Caller(shown) = identity else {
            if let Some(token) = &self.token {
                headers.insert(header::AUTHORIZATION, format!("Bearer {}", token.expose()).parse()?);
            }
            return Ok((self.for_proxy.get()?, headers));
        };
        for (name, value) in shown.iter().filter(|(name, _)| CREDENTIAL_HEADERS.contains(&name.as_str())) {
            headers.insert(name, value.clone());
        }
        Ok((self.for_callers.get()?, headers))
    }
}

/// Builds its client at the first use, since the system's authorities take memory.
struct Clients {
    files: ClientTlsFiles,
    current: Mutex<Option<(reqwest::Client, Instant)>>,
}

impl Clients {
    fn get(&self) -> anyhow::Result<reqwest::Client> {
        let mut current = self.current.lock().unwrap();
        match &*current {
            Some((client, built)) if built.elapsed() < CLIENT_LIFETIME => Ok(client.clone()),
            _ => Ok(current.insert((http_client(&self.files)?, Instant::now())).0.clone()),
        }
    }
}
