//! Sends packed ahead of time: clean ones, and spoiled ones that hold invalid messages.

use anyhow::ensure;
use bytes::Bytes;

use super::Plan;
use crate::loadgen::workload::Workload;

const MAX_SEND_BYTES: usize = 1 << 30;
const BYTES_IN_FLIGHT: usize = 1 << 20;

/// What the driver knows of the sends.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub batch: usize,
    pub mean_payload: f64,
    pub in_flight: usize,
    pub expect_refusals: bool,
    /// The share of sends that are spoiled, and the invalid messages in each.
    pub spoiled: f64,
    pub invalid_per_spoiled: usize,
}

impl Shape {
    fn new(plan: &Plan, workload: &Workload) -> Self {
        let mean_payload =
            workload.valid.iter().map(Bytes::len).sum::<usize>() as f64 / workload.valid.len() as f64;
        let (batch, send_bytes) = (plan.batch as f64, mean_payload as usize * plan.batch);
        // As many as a send that has any would have by chance.
        let by_chance = plan.invalid * batch / (1.0 - (1.0 - plan.invalid).powf(batch));
        let invalid_per_spoiled =
            (by_chance.round().max((plan.invalid * batch).ceil()) as usize).clamp(1, plan.batch);
        Self {
            batch: plan.batch,
            mean_payload,
            in_flight: plan.in_flight.unwrap_or((BYTES_IN_FLIGHT / send_bytes.max(1)).clamp(2, 1000)),
            expect_refusals: plan.expect_refusals,
            spoiled: plan.invalid * batch / invalid_per_spoiled as f64,
            invalid_per_spoiled,
        }
    }

    /// Spoiled sends are spread evenly, so that even a short run has its share.
    pub fn is_spoiled(&self, send: u64) -> bool {
        (self.spoiled * (send + 1) as f64) as u64 > (self.spoiled * send as f64) as u64
    }
}

pub struct Pool<T> {
    pub shape: Shape,
    clean: Vec<T>,
    spoiled: Vec<T>,
}

impl<T> Pool<T> {
    pub fn new(
        plan: &Plan,
        workload: &Workload,
        pack: impl Fn(&[Bytes]) -> anyhow::Result<T>,
    ) -> anyhow::Result<Self> {
        let shape = Shape::new(plan, workload);
        ensure!(
            shape.mean_payload * plan.batch as f64 <= MAX_SEND_BYTES as f64,
            "a batch would be over 1 GiB"
        );
        let mut random = fastrand::Rng::with_seed(0);
        let (mut valid, mut invalid) = (workload.valid.iter().cycle(), workload.invalid.iter().cycle());
        let mut packed = |sends: usize, invalid_in_each: usize| {
            let one = |_| {
                let clean = valid.by_ref().take(plan.batch - invalid_in_each);
                let mut batch: Vec<_> =
                    invalid.by_ref().take(invalid_in_each).chain(clean).cloned().collect();
                random.shuffle(&mut batch);
                pack(&batch)
            };
            (0..sends.div_ceil(plan.batch)).map(one).collect::<anyhow::Result<Vec<T>>>()
        };
        let clean = packed(workload.valid.len(), 0)?;
        Ok(Self { shape, clean, spoiled: packed(workload.invalid.len(), shape.invalid_per_spoiled)? })
    }

    pub fn get(&self, send: u64) -> &T {
        let sends = if self.shape.is_spoiled(send) { &self.spoiled } else { &self.clean };
        &sends[send as usize % sends.len()]
    }
}
