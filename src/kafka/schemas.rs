//! Answers the checkers' questions from the cache over the registry.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::check::{Allowance, Checker, Datum, Halt, IdWidth, Judgement, Lesson, Naming, Part, Question};
use super::registry_api::RegistryApi;
use super::{Message, RegistrySettings};
use crate::net::Services;
use crate::policy::{Topic, Verdict};
use crate::registry::confluent::{Confluent, Found, Key, Version};
use crate::registry::{Cache, Freshness, Unavailable};
use crate::schema::Format;
use crate::validate::Reason;

/// The least time between two requests about one wrong id.
const RECHECK_SPACING: Duration = Duration::from_millis(100);
const CONCURRENT_QUESTIONS: usize = 16;

pub struct Schemas {
    cache: Arc<Cache<Confluent<RegistryApi>>>,
    pub(super) naming: Arc<Naming>,
    services: Arc<Services>,
}

impl Schemas {
    /// `own_registry` is the embedded API, which serves if `settings` name no URL.
    pub fn new(
        settings: RegistrySettings,
        services: Arc<Services>,
        own_registry: Option<axum::Router>,
    ) -> anyhow::Result<Arc<Self>> {
        let cache = services.cache(Confluent(RegistryApi::new(&settings, own_registry)?));
        Ok(Arc::new(Self { cache, naming: settings.naming.into(), services }))
    }

    /// What judges a topic's records as the proxy does, whatever its mode.
    pub fn inspector(self: &Arc<Self>, topic: &Topic) -> Inspector {
        let epoch = self.services.rulebook.epoch().current();
        let checker = Checker::new(topic.clone(), self.services.rulebook.for_topic(topic), &self.naming);
        Inspector { schemas: self.clone(), checker, epoch }
    }

    /// The newest versions of the subject of a topic's values, the latest first.
    pub async fn versions(&self, topic: &Topic) -> Result<Vec<Version>, Unavailable> {
        self.cache.source().versions(&format!("{topic}-value")).await
    }

    /// The answer, if the cache has one that is good enough.
    pub(super) fn recall(&self, question: &Question) -> Option<Lesson> {
        let answer = self.cache.peek(&question.key).filter(|_| !question.needs_fresh)?;
        let recent = answer.value().asked().elapsed() < self.services.schema_refresh;
        recent.then(|| Lesson { question: question.clone(), answer, fresh: false })
    }

    pub(super) async fn answer(
        &self,
        questions: Vec<Question>,
        deadline: Instant,
    ) -> Result<Vec<Lesson>, Unavailable> {
        let lessons = stream::iter(questions).map(|question| self.answer_one(question, deadline));
        lessons.buffer_unordered(CONCURRENT_QUESTIONS).try_collect().await
    }

    async fn answer_one(&self, question: Question, deadline: Instant) -> Result<Lesson, Unavailable> {
        let began = Instant::now();
        let cached = self.cache.peek(&question.key);
        // A serializer registers its subject just before its first send.
        let maybe_new = matches!(question.key, Key::Subject(_))
            && cached.as_ref().is_some_and(|cached| cached.value().found == Found::Nothing);
        let freshness = if maybe_new || question.needs_fresh { Freshness::Now } else { Freshness::Recent };
        let mut last_asked = cached.as_ref().filter(|_| question.needs_fresh).map(|old| old.value().asked());
        loop {
            if let Some(asked) = last_asked {
                sleep_until(asked + RECHECK_SPACING).await;
            }
            let patience = deadline.checked_duration_since(Instant::now());
            let patience = patience.ok_or_else(|| Unavailable("the registry does not answer".into()))?;
            let answer = self.cache.get_patiently(&question.key, freshness, patience).await?;
            // While the registry is silent the cache gives its old answer, which must refuse nothing.
            let fresh = answer.value().asked() >= began;
            if fresh || !question.needs_fresh {
                return Ok(Lesson { question, answer, fresh });
            }
            last_asked = Some(Instant::now());
        }
    }
}

pub struct Inspector {
    schemas: Arc<Schemas>,
    checker: Checker,
    epoch: u64,
}

impl Inspector {
    pub async fn judge(&mut self, message: &Message) -> Result<Verdict, Unavailable> {
        let key = Datum { bytes: message.key.as_deref(), header: message.header(Part::Key.header()) };
        let value = Datum { bytes: message.value.as_deref(), header: message.header(Part::Value.header()) };
        self.judge_data(key, value).await
    }

    /// Judges a value alone. One that names no schema is held to the subject's latest version.
    pub async fn try_value(&mut self, value: &[u8]) -> Result<Verdict, Unavailable> {
        let verdict = self.judge_data(Datum::default(), Datum { bytes: Some(value), header: None }).await?;
        let unnamed =
            matches!(&verdict, Verdict::Invalid(violation) if violation.reason == Reason::UnknownSchema);
        if !unnamed || self.checker.named.is_some() {
            return Ok(verdict);
        }
        let versions = self.schemas.versions(&self.checker.topic).await?;
        let Some(latest) = versions.first() else { return Ok(verdict) };
        let width = if self.schemas.naming.id_width == IdWidth::Four { 4 } else { 8 };
        let first_message = &[0][..usize::from(latest.format == Format::Protobuf)];
        let header = [&[0], &latest.id.to_be_bytes()[8 - width..], first_message].concat();
        self.judge_data(Datum::default(), Datum { bytes: Some(value), header: Some(&header) }).await
    }

    /// The schema that the last record was held to, such as `AVRO id 7`.
    pub fn schema(&self) -> Option<String> {
        self.checker.named.map(|named| named.to_string())
    }

    pub(super) fn checker(&mut self) -> &mut Checker {
        &mut self.checker
    }

    pub(super) async fn judge_batch(&mut self, bytes: &[u8]) -> Result<Judgement, Unavailable> {
        let (services, deadline) = (self.schemas.services.clone(), self.deadline());
        let mut pooled = false;
        loop {
            let mut allowance = Allowance::new(services.limits.message_size, pooled);
            let mut judge = || self.checker.judge_batch(bytes, &mut allowance);
            match if pooled { services.pool.run(judge).await } else { judge() } {
                Ok(judgement) => return Ok(judgement),
                Err(Halt::Heavy) => pooled = true,
                Err(Halt::Ask(questions)) => self.learn(questions, deadline).await?,
            }
        }
    }

    async fn judge_data(&mut self, key: Datum<'_>, value: Datum<'_>) -> Result<Verdict, Unavailable> {
        let rulebook = &self.schemas.services.rulebook;
        if std::mem::replace(&mut self.epoch, rulebook.epoch().current()) != self.epoch {
            self.checker.refresh(rulebook.for_topic(&self.checker.topic));
        }
        if self.checker.is_swamped() {
            self.checker.expire();
        }
        loop {
            let mut questions = Vec::from_iter(self.checker.first_questions());
            if questions.is_empty() {
                match self.checker.judge(key, value) {
                    Ok(verdict) => return Ok(verdict),
                    Err(question) => questions.push(*question),
                }
            }
            self.learn(questions, self.deadline()).await?;
        }
    }

    async fn learn(&mut self, questions: Vec<Question>, deadline: Instant) -> Result<(), Unavailable> {
        let lessons = self.schemas.answer(questions, deadline).await?;
        lessons.into_iter().for_each(|lesson| self.checker.learn(lesson));
        Ok(())
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.schemas.services.limits.registry_timeout
    }
}
