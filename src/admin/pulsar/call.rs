//! One call of the schemas API, read once for whichever backend answers it.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::{HeaderMap, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::admin::access::Caller;
use crate::admin::failure::Failure;
use crate::policy::Topic;
use crate::registry::store::{Error, Key, Kind, compute};
use crate::schema::pulsar::PulsarSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Get,
    List,
    Metadata,
    Upload,
    Delete,
    Test,
    FindVersion,
    GetStrategy,
    SetStrategy,
    RemoveStrategy,
}

/// A topic, or with no `name` its namespace.
#[derive(Debug, Clone)]
pub struct Target {
    domain: &'static str,
    tenant: String,
    namespace: String,
    name: Option<String>,
}

impl Target {
    pub fn of(topic: &Topic) -> Option<Self> {
        let name = topic.name_for_broker();
        let (domain, path) = name.split_once("://")?;
        let mut steps = path.splitn(3, '/').map(str::to_owned);
        Self::new(domain, steps.next()?, steps.next()?, Some(steps.next()?))
    }

    /// A URL would resolve a step of dots, and so lead elsewhere.
    fn new(domain: &str, tenant: String, namespace: String, name: Option<String>) -> Option<Self> {
        let domain = if domain == "non-persistent" { "non-persistent" } else { "persistent" };
        let is_name = |step: &String| !matches!(step.as_str(), "" | "." | "..");
        let fits = [&tenant, &namespace].iter().all(|step| is_name(step) && !step.contains('/'));
        (fits && name.iter().all(is_name)).then_some(Self { domain, tenant, namespace, name })
    }

    pub fn is_topic(&self) -> bool {
        self.name.is_some()
    }

    pub fn topic(&self) -> Topic {
        let Self { domain, tenant, namespace, name } = self;
        Topic::pulsar(&format!("{domain}://{tenant}/{namespace}/{}", name.as_deref().unwrap_or_default()))
    }

    pub fn namespace(&self) -> Self {
        Self { name: None, ..self.clone() }
    }

    pub fn key(&self) -> Result<Key, Error> {
        match self.name {
            Some(_) => Key::topic(&self.topic()),
            None => Key::new(Kind::Namespace, &format!("{}/{}", self.tenant, self.namespace)),
        }
    }

    pub fn schemas_path(&self, rest: &str) -> String {
        format!("schemas/{}/{rest}", self.steps())
    }

    pub fn strategy_path(&self) -> String {
        let resource = if self.is_topic() { self.domain } else { "namespaces" };
        format!("{resource}/{}/schemaCompatibilityStrategy", self.steps())
    }

    fn steps(&self) -> String {
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let steps = [&self.tenant, &self.namespace].into_iter().chain(&self.name);
        steps.map(|step| utf8_percent_encode(step, ESCAPED).to_string()).collect::<Vec<_>>().join("/")
    }
}

pub struct Call {
    pub target: Target,
    /// `None` for the latest.
    pub version: Option<i64>,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub caller: String,
    query: String,
}

impl Call {
    pub fn flag(&self, name: &str) -> bool {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.any(|(key, value)| key == name && value.eq_ignore_ascii_case("true"))
    }

    pub async fn schema(&self) -> Result<PulsarSchema, Error> {
        let body = self.body.clone();
        compute(move || Ok(PulsarSchema::from_document(&body)?)).await
    }
}

impl<S: Send + Sync> FromRequest<S> for Call {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let Ok(Caller(caller)) = Caller::from_request_parts(&mut parts, state).await;
        let (target, version) = read_path(parts.uri.path()).ok_or_else(|| {
            Failure::invalid("the path must name a topic or a namespace, and a version by its number")
        })?;
        let (headers, query) = (parts.headers.clone(), parts.uri.query().unwrap_or_default().to_owned());
        let body = Bytes::from_request(Request::from_parts(parts, body), state).await;
        let body = body.map_err(|refusal| Failure::new(refusal.status(), refusal.body_text()))?;
        Ok(Self { target, version, headers, body, caller, query })
    }
}

pub fn not_found() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "Schema not found")
}

/// By hand, since Pulsar writes a space in a topic's name as `+`.
fn read_path(path: &str) -> Option<(Target, Option<i64>)> {
    let decode =
        |step: &str| percent_decode_str(&step.replace('+', " ")).decode_utf8().ok().map(String::from);
    let steps: Vec<_> = path.split('/').skip(3).map(decode).collect::<Option<_>>()?;
    let name = steps.get(3).filter(|_| steps[0] != "namespaces").cloned();
    let version = steps.get(5).filter(|version| *version != "latest").map(|version| version.parse());
    let target = Target::new(steps.first()?, steps.get(1)?.clone(), steps.get(2)?.clone(), name)?;
    Some((target, version.transpose().ok()?))
}
