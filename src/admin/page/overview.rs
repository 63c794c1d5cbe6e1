//! `GET /api/overview`: rates, and one page each of causes and topics.
//!
//! Filtering and paging happen here, so an answer's size does not grow with the number of topics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::history::{self, ByResult, Samples, by_result};
use super::{Page, as_it_stands, trial};
use crate::telemetry::{Cause, TopicStats};

const CAUSES_A_PAGE: usize = 8;
const TOPICS_A_PAGE: usize = 20;
const SENDERS_SHOWN: usize = 20;
/// Causes seen within this time come first, by count, so that rows do not trade places at each violation.
const ONGOING: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// Narrows the rates and the causes to one topic.
    topic: Option<String>,
    filter: String,
    order: Order,
    causes_page: usize,
    topics_page: usize,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    #[default]
    Invalid,
    Valid,
    Name,
}

pub async fn get(State(page): State<Arc<Page>>, Query(view): Query<View>) -> Json<Value> {
    let (telemetry, chosen) = (&page.services.telemetry, view.topic.as_deref());
    let filter = view.filter.trim().to_lowercase();
    let mut causes = telemetry.causes();
    causes.retain(|cause| mentions(cause, &filter));
    let mut topics = telemetry.topics();
    let totals = totals(&topics, chosen);
    let with_causes: HashSet<_> = causes.iter().map(|cause| cause.origin.topic.as_str()).collect();
    topics.retain(|stats| with_causes.contains(stats.name()) || contains(stats.name(), &filter));
    causes.retain(|cause| chosen.is_none_or(|name| cause.origin.topic.as_str() == name));

    let samples = page.history.samples();
    sort(&mut topics, view.order, &samples);
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "draining": page.services.draining.is_cancelled(),
        "max_payload_bytes": trial::max_bytes(&page.services.limits),
        "step_seconds": history::STEP.as_secs(),
        "traffic": traffic(&samples, chosen, totals),
        "causes": one_page(&grouped(causes), view.causes_page, CAUSES_A_PAGE, |group| cause_row(group)),
        "topics": one_page(&topics, view.topics_page, TOPICS_A_PAGE, |stats| topic_row(&page, &samples, stats)),
    }))
}

fn contains(text: &str, lowercase_filter: &str) -> bool {
    text.to_lowercase().contains(lowercase_filter)
}

fn mentions(Cause { origin, reason, path, .. }: &Cause, filter: &str) -> bool {
    let address = origin.address.to_string();
    [origin.topic.as_str(), &origin.producer, &origin.client, &address, reason.label(), path]
        .iter()
        .any(|text| contains(text, filter))
}

fn totals(topics: &[Arc<TopicStats>], chosen: Option<&str>) -> ByResult<u64> {
    let counted = topics.iter().filter(|stats| chosen.is_none_or(|name| stats.name() == name));
    counted
        .map(|stats| by_result(stats.counts()))
        .fold([0; 4], |sum, counts| std::array::from_fn(|n| sum[n] + counts[n]))
}

fn traffic(samples: &Samples, topic: Option<&str>, totals: ByResult<u64>) -> Value {
    json!({ "totals": totals, "rates": samples.rates(topic), "series": samples.series(topic) })
}

fn sort(topics: &mut [Arc<TopicStats>], order: Order, samples: &Samples) {
    topics.sort_by_cached_key(|stats| {
        // Floats that are not negative are in the order of their bits.
        let [valid, invalid, ..] = samples.rates(Some(stats.name())).map(f64::to_bits);
        let weight = match order {
            Order::Invalid => [invalid, stats.counts().invalid, valid],
            Order::Valid => [valid, stats.counts().valid, invalid],
            Order::Name => [0; 3],
        };
        (Reverse(weight), stats.name().to_owned())
    });
}

/// Joins the producers that make the same mistake. Each group keeps the order given, the latest first.
fn grouped(causes: Vec<Cause>) -> Vec<Vec<Cause>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for cause in causes {
        groups
            .entry((cause.origin.topic.clone(), cause.reason.label(), cause.field()))
            .or_default()
            .push(cause);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_cached_key(|group| (age(&group[0]).max(ONGOING).as_secs(), Reverse(count(group))));
    groups
}

fn age(cause: &Cause) -> Duration {
    cause.last_seen.elapsed().unwrap_or_default()
}

fn count(group: &[Cause]) -> u64 {
    group.iter().map(|cause| cause.count).sum()
}

fn cause_row(group: &[Cause]) -> Value {
    let latest = &group[0];
    let mut senders: Vec<_> = group.iter().collect();
    senders.sort_by_key(|cause| (Reverse(cause.count), &cause.origin.producer));
    let sender = |Cause { origin, count, .. }: &Cause| json!({ "producer": origin.producer, "client": origin.client, "address": origin.address, "count": count });
    json!({
        "topic": latest.origin.topic.as_str(),
        "schema": latest.schema,
        "mode": latest.mode,
        "reason": latest.reason.label(),
        "field": latest.field(),
        "path": latest.path,
        "message": latest.message,
        "count": count(group),
        "seconds_ago": age(latest).as_secs(),
        "sender_count": group.len(),
        "senders": senders.into_iter().take(SENDERS_SHOWN).map(sender).collect::<Vec<_>>(),
    })
}

fn topic_row(page: &Page, samples: &Samples, stats: &TopicStats) -> Value {
    // The rules in force, which an idle topic has not met since a reload.
    let policy =
        (!stats.is_overflow()).then(|| page.services.rulebook.for_topic(&as_it_stands(stats.name())));
    json!({
        "name": stats.name(),
        "mode": policy.as_ref().map(|policy| policy.mode),
        "schema": policy.as_ref().and(stats.setup().schema),
        "contract": policy.and_then(|policy| policy.contract).map(|contract| contract.name),
        "traffic": traffic(samples, Some(stats.name()), by_result(stats.counts())),
    })
}

/// A number past the last page gives the last.
fn one_page<T>(items: &[T], number: usize, size: usize, row: impl Fn(&T) -> Value) -> Value {
    let number = number.min(items.len().saturating_sub(1) / size);
    let rows: Vec<_> = items.iter().skip(number * size).take(size).map(row).collect();
    json!({ "total": items.len(), "page": number, "page_size": size, "rows": rows })
}
