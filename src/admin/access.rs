//! Who may call what: tokens, and the guards against web pages from other origins.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Settings;
use super::failure::Failure;
use super::pulsar::Broker;
use crate::net::Secret;

/// Carries the port's token when `Authorization` is taken by credentials for the broker.
const TOKEN_HEADER: &str = "schemagate-token";
const CLOSED: &str = "the admin port is bound beyond loopback with no token, so it serves only /metrics, /live and \
    /ready: give --admin-token-file, or --confluent-token-file for /confluent";

#[derive(Debug, Clone, Default)]
pub struct Tokens {
    /// Opens everything.
    pub admin: Option<Secret>,
    /// Opens `/confluent` alone.
    pub confluent: Option<Secret>,
}

impl Tokens {
    pub fn check(&self) -> anyhow::Result<()> {
        let [admin, confluent] =
            [&self.admin, &self.confluent].map(|token| token.as_ref().map(Secret::expose));
        anyhow::ensure!(
            admin.is_none() || admin != confluent,
            "the Confluent token must differ from the admin token"
        );
        Ok(())
    }

    pub(super) fn reload(&self) -> anyhow::Result<()> {
        self.admin.iter().chain(&self.confluent).try_for_each(Secret::reload)?;
        self.check()
    }

    fn role_of(&self, shown: &str) -> Option<Role> {
        let matches = |token: &Option<Secret>| {
            let digest = |text: &str| Sha256::digest(text).to_vec();
            token.as_ref().is_some_and(|token| digest(&token.expose()).ct_eq(&digest(shown)).into())
        };
        // The lesser role first, should a reload have made the two equal.
        matches(&self.confluent).then_some(Role::Confluent).or(matches(&self.admin).then_some(Role::Admin))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Admin,
    Confluent,
}

/// Who makes a request, for the change feed: how they got in, and from where.
#[derive(Debug, Clone)]
pub struct Caller(pub String);

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(parts.extensions.get().cloned().unwrap_or_else(|| Self("proxy".into())))
    }
}

pub struct Access {
    tokens: Tokens,
    hosts: Vec<String>,
    on_loopback: bool,
    broker: Option<Arc<Broker>>,
}

impl Access {
    pub fn new(settings: &Settings, broker: Option<Arc<Broker>>) -> Self {
        let on_loopback = settings.listen.ip().to_canonical().is_loopback();
        if !on_loopback && settings.tokens.admin.is_none() && settings.tokens.confluent.is_none() {
            tracing::info!("{CLOSED}");
        }
        Self { tokens: settings.tokens.clone(), hosts: settings.hosts.clone(), on_loopback, broker }
    }

    /// Takes our own tokens out of the headers, so that none is ever passed on.
    fn take_role(&self, headers: &mut HeaderMap) -> Option<Role> {
        let authorized = authorization(headers).and_then(|shown| self.tokens.role_of(&shown));
        if authorized.is_some() {
            headers.remove(header::AUTHORIZATION);
        }
        let apart = headers.remove(TOKEN_HEADER);
        apart.and_then(|shown| self.tokens.role_of(shown.to_str().ok()?)).or(authorized)
    }

    /// Gives the name that the caller is let in under.
    async fn admit(&self, path: &str, headers: &mut HeaderMap) -> Result<&'static str, Failure> {
        check_origin(headers)?;
        let is_confluent = path == "/confluent" || path.starts_with("/confluent/");
        let needs_token = self.tokens.admin.is_some() || (is_confluent && self.tokens.confluent.is_some());
        match self.take_role(headers) {
            Some(Role::Admin) => Ok("admin"),
            Some(Role::Confluent) if is_confluent => Ok("confluent"),
            Some(Role::Confluent) => Err(Failure::forbidden("this token opens only /confluent")),
            None if !needs_token && !self.on_loopback => Err(Failure::forbidden(CLOSED)),
            None if !needs_token => self.check_host(headers).map(|()| "anonymous"),
            None => match &self.broker {
                // `pulsar-admin` sends one credential, and that is the broker's.
                Some(broker) if path.starts_with("/admin/") && broker.vouches_for(headers).await => {
                    Ok("broker-user")
                }
                _ => Err(Failure::new(
                    StatusCode::UNAUTHORIZED,
                    "send the token as `Authorization: Bearer TOKEN`",
                )),
            },
        }
    }

    /// A page whose own name was pointed at this port counts as the same origin, but still sends that name.
    fn check_host(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let Some(host) = headers.get(header::HOST).filter(|_| self.on_loopback || !self.hosts.is_empty())
        else {
            return Ok(());
        };
        let name_of =
            |host: &[u8]| Authority::try_from(host).ok().map(|host| host.host().to_ascii_lowercase());
        let name = name_of(host.as_bytes()).unwrap_or_default();
        let is_known = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.rsplit('.').next() == Some("localhost")
            || self.hosts.iter().any(|listed| name_of(listed.as_bytes()).as_ref() == Some(&name));
        if is_known {
            Ok(())
        } else {
            Err(Failure::forbidden(format!("the host {name:?} is not in admin.hosts")))
        }
    }
}

pub async fn guard_api(
    State(access): State<Arc<Access>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (mut parts, body) = request.into_parts();
    let name = access.admit(parts.uri.path(), &mut parts.headers).await?;
    parts.extensions.insert(Caller(format!("{name}@{}", peer.ip().to_canonical())));
    Ok(next.run(Request::from_parts(parts, body)).await)
}

/// For `/metrics` and the page's own files, which need no token.
pub async fn guard_public(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if !access.on_loopback && access.tokens.admin.is_none() && request.uri().path() != "/metrics" {
        return Err(Failure::forbidden(CLOSED));
    }
    if access.take_role(request.headers_mut()).is_none() {
        access.check_host(request.headers())?;
    }
    Ok(next.run(request).await)
}

/// A bearer token, or the password of basic credentials, which is all that some Confluent clients can send.
fn authorization(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.into());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().into())
}

/// Browsers say where a request comes from, and other clients say nothing.
fn check_origin(headers: &HeaderMap) -> Result<(), Failure> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .zip(text("host"))
            .is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host)),
        (None, None) => true,
    };
    if is_own {
        Ok(())
    } else {
        Err(Failure::forbidden("a web page from another origin may not call this API"))
    }
}
