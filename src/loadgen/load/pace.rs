//! When each send is due. Send number `n` belongs to connection `n % connections`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::Plan;

/// Sends that are due closer together than this are woken together.
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

pub struct Pace(Arc<Schedule>);

struct Schedule {
    start: Instant,
    /// Seconds from one send to the next; `None` at full speed.
    spacing: Option<f64>,
    duration: Option<Duration>,
    sends: u64,
    stop: CancellationToken,
    alarms: Vec<Notify>,
}

impl Schedule {
    fn due(&self, send: u64) -> Option<Instant> {
        self.spacing.map(|spacing| self.start + Duration::from_secs_f64(spacing * send as f64))
    }

    fn is_over(&self, at: Instant) -> bool {
        self.duration.is_some_and(|duration| at - self.start >= duration)
    }
}

impl Pace {
    pub fn start(plan: &Plan, connections: usize, stop: CancellationToken) -> Self {
        let schedule = Arc::new(Schedule {
            start: Instant::now(),
            spacing: plan.rate.map(|rate| plan.batch as f64 / rate),
            duration: plan.duration,
            sends: plan.messages.map_or(u64::MAX, |messages| messages.div_ceil(plan.batch as u64)),
            stop: stop.child_token(),
            alarms: (0..connections).map(|_| Notify::new()).collect(),
        });
        let for_thread = schedule.clone();
        // The runtime's timers round to a millisecond, which is far more than the latencies to be measured.
        std::thread::spawn(move || ring_alarms(&for_thread));
        Self(schedule)
    }

    pub fn turns(&self, connection: usize) -> Turns {
        Turns { schedule: self.0.clone(), connection, next: connection as u64 }
    }

    pub fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.0.spacing.unwrap_or(0.0))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.start.elapsed()
    }

    /// Waits for the end of a run that only its duration limits, whose last send may be long past.
    pub async fn wait_out(&self) {
        if let Some(duration) = self.0.duration.filter(|_| self.0.sends == u64::MAX) {
            self.0
                .stop
                .run_until_cancelled(tokio::time::sleep(duration.saturating_sub(self.elapsed())))
                .await;
        }
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}

fn ring_alarms(schedule: &Schedule) {
    let (mut next, connections) = (0, schedule.alarms.len() as u64);
    let Some(spacing) = schedule.spacing else { return };
    while let Some(due) = schedule.due(next).filter(|_| !schedule.stop.is_cancelled()) {
        std::thread::sleep(
            due.saturating_duration_since(Instant::now()).clamp(SHORTEST_SLEEP, LONGEST_SLEEP),
        );
        let due_by_now = (schedule.start.elapsed().as_secs_f64() / spacing) as u64 + 1;
        for send in next..due_by_now.min(next + connections) {
            schedule.alarms[(send % connections) as usize].notify_one();
        }
        next = due_by_now;
    }
    schedule.alarms.iter().for_each(Notify::notify_one);
}

/// One connection's sends.
pub struct Turns {
    schedule: Arc<Schedule>,
    connection: usize,
    next: u64,
}

impl Turns {
    pub fn are_over(&self, now: Instant) -> bool {
        self.is_past_the_last(now) || self.schedule.stop.is_cancelled()
    }

    /// Takes the next send if it is due: its number, and when it was due.
    pub fn take(&mut self, now: Instant) -> Option<(u64, Instant)> {
        let (send, due) = (self.next, self.schedule.due(self.next).unwrap_or(now));
        (due <= now && !self.is_past_the_last(now)).then(|| {
            self.next += self.schedule.alarms.len() as u64;
            (send, due)
        })
    }

    /// Returns when a send may have come due.
    pub async fn alarm(&self) {
        self.schedule.alarms[self.connection].notified().await;
    }

    fn is_past_the_last(&self, now: Instant) -> bool {
        let soonest = self.schedule.due(self.next).map_or(now, |due| due.max(now));
        self.next >= self.schedule.sends || self.schedule.is_over(soonest)
    }
}
