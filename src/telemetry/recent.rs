//! Recent violations, grouped by cause, and their log lines.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::log::{clip, may_log};
use crate::policy::{ERROR_PREFIX, Mode, Topic};
use crate::validate::{Reason, Violation};

const MAX_CAUSES: usize = 500;
const LOG_EACH_CAUSE_EVERY: Duration = Duration::from_secs(10);

/// Who sent a message, and where to.
#[derive(Debug, Clone)]
pub struct Origin {
    pub topic: Topic,
    /// Pulsar's producer name, or Kafka's client id.
    pub producer: String,
    /// The client library and its version.
    pub client: String,
    pub address: SocketAddr,
}

/// The violations of one producer at one field for one reason, as the latest of them was.
#[derive(Debug, Clone)]
pub struct Cause {
    pub origin: Origin,
    /// Such as `AVRO version 3`; empty with no topic schema.
    pub schema: String,
    pub mode: Mode,
    pub reason: Reason,
    pub path: String,
    pub message: String,
    pub count: u64,
    pub first_seen: SystemTime,
    pub last_seen: SystemTime,
    last_logged: SystemTime,
}

impl Cause {
    /// The path with no indexes, which all of this cause's violations share.
    pub fn field(&self) -> String {
        without_indexes(&self.path)
    }
}

type CauseKey = (Topic, String, Reason, String);

#[derive(Default)]
pub(super) struct Recent(Mutex<HashMap<CauseKey, Cause>>);

impl Recent {
    pub fn record(&self, origin: &Origin, schema: &str, mode: Mode, violation: &Violation) {
        let now = SystemTime::now();
        let path = clip(&violation.path);
        let key = (origin.topic.clone(), origin.producer.clone(), violation.reason, without_indexes(path));
        let mut causes = self.0.lock().unwrap();
        if causes.len() >= MAX_CAUSES && !causes.contains_key(&key) {
            forget_older_half(&mut causes);
        }
        let cause = causes.entry(key).or_insert_with(|| Cause {
            origin: origin.clone(),
            schema: String::new(),
            mode,
            reason: violation.reason,
            path: String::new(),
            message: String::new(),
            count: 0,
            first_seen: now,
            last_seen: now,
            last_logged: SystemTime::UNIX_EPOCH,
        });
        (cause.origin.address, cause.mode, cause.last_seen) = (origin.address, mode, now);
        schema.clone_into(&mut cause.schema);
        path.clone_into(&mut cause.path);
        clip(&violation.message).clone_into(&mut cause.message);
        cause.count += 1;
        if now.duration_since(cause.last_logged).is_ok_and(|quiet| quiet < LOG_EACH_CAUSE_EVERY) || !may_log()
        {
            return;
        }
        cause.last_logged = now;
        let cause = cause.clone();
        drop(causes);
        log(&cause);
    }

    pub fn causes(&self) -> Vec<Cause> {
        let mut causes: Vec<_> = self.0.lock().unwrap().values().cloned().collect();
        causes.sort_by_key(|cause| std::cmp::Reverse(cause.last_seen));
        causes
    }
}

fn log(cause: &Cause) {
    tracing::warn!(
        topic = clip(cause.origin.topic.as_str()),
        schema = cause.schema,
        mode = %cause.mode,
        reason = cause.reason.label(),
        path = cause.path,
        problem = cause.message,
        producer = cause.origin.producer,
        client = cause.origin.client,
        address = %cause.origin.address,
        count = cause.count,
        "{ERROR_PREFIX}"
    );
}

/// `items[2].price` and `items[7].price` have one cause.
pub fn without_indexes(path: &str) -> String {
    let mut in_brackets = false;
    let outside = |c: &char| {
        in_brackets = *c == '[' || (in_brackets && *c != ']');
        !(in_brackets && c.is_ascii_digit())
    };
    path.chars().filter(outside).collect()
}

fn forget_older_half(causes: &mut HashMap<CauseKey, Cause>) {
    let mut times: Vec<_> = causes.values().map(|cause| cause.last_seen).collect();
    let median = *times.select_nth_unstable(causes.len() / 2).1;
    causes.retain(|_, cause| cause.last_seen > median);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causes_group_by_field_and_stay_bounded() {
        let recent = Recent::default();
        let address = ([127, 0, 0, 1], 1).into();
        let origin = Origin { topic: Topic::pulsar("t"), producer: "p".into(), client: "c".into(), address };
        let record = |violation| recent.record(&origin, "", Mode::Enforce, &violation);
        let wrong = || Violation::new(Reason::WrongType, "wrong");
        (0..30).for_each(|index| record(wrong().in_item(index).in_field("items2")));
        assert_eq!(recent.causes().iter().map(|cause| cause.count).collect::<Vec<_>>(), [30]);
        (0..3 * MAX_CAUSES).for_each(|n| record(wrong().in_field(&format!("field{n}"))));
        assert!(recent.causes().len() <= MAX_CAUSES);
    }
}
