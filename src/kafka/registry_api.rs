//! The way to the registry: over the network, or within the process.

use anyhow::{Context, ensure};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, header};
use bytes::Bytes;
use tower::ServiceExt;

use super::{Credentials, RegistrySettings};
use crate::net::http_client;
use crate::registry::Unavailable;
use crate::registry::confluent::Transport;
use crate::schema::MAX_SCHEMA_BYTES;

/// Room for the largest schema, escaped as a JSON string.
const MAX_BODY: usize = 3 * MAX_SCHEMA_BYTES;
const ACCEPTED: &str = "application/vnd.schemaregistry.v1+json, application/json";

pub enum RegistryApi {
    Outside { client: reqwest::Client, base: String, credentials: Option<Credentials> },
    Own(Router),
}

impl RegistryApi {
    pub fn new(settings: &RegistrySettings, own: Option<Router>) -> anyhow::Result<Self> {
        let Some(url) = &settings.url else {
            return own.map(Self::Own).context("name a schema registry with --registry");
        };
        Ok(Self::Outside {
            client: http_client(&settings.tls)?,
            base: url.as_str().trim_end_matches('/').into(),
            credentials: settings.credentials.clone(),
        })
    }

    async fn try_get(&self, path: &str) -> anyhow::Result<(u16, Bytes)> {
        let request = match self {
            Self::Own(router) => {
                let response = router.clone().oneshot(Request::get(path).body(Body::empty())?).await?;
                return Ok((response.status().as_u16(), to_bytes(response.into_body(), MAX_BODY).await?));
            }
            Self::Outside { client, base, credentials } => {
                let request = client.get(format!("{base}{path}")).header(header::ACCEPT, ACCEPTED);
                match credentials {
                    None => request,
                    Some(Credentials::Bearer(token)) => request.bearer_auth(token.expose()),
                    Some(Credentials::Basic { username, password }) => {
                        request.basic_auth(username, Some(password.expose()))
                    }
                }
            }
        };
        let (mut response, mut body) = (request.send().await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            ensure!(
                body.len() + chunk.len() <= MAX_BODY,
                "the answer to GET {path} is past {MAX_BODY} bytes"
            );
            body.extend_from_slice(&chunk);
        }
        Ok((response.status().as_u16(), body.into()))
    }
}

impl Transport for RegistryApi {
    async fn get(&self, path: &str) -> Result<(u16, Bytes), Unavailable> {
        self.try_get(path).await.map_err(|error| Unavailable(format!("{error:#}")))
    }
}
