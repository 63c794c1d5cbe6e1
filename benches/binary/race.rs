//! Times two checks on the same inputs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};

const ROUNDS: usize = 25;

pub struct Races {
    criterion: Criterion,
    rows: Vec<String>,
}

impl Races {
    pub fn new(criterion: Criterion) -> Self {
        let brief = criterion.sample_size(10).warm_up_time(Duration::from_millis(200));
        Self {
            criterion: brief.measurement_time(Duration::from_secs(1)).configure_from_args(),
            rows: Vec::new(),
        }
    }

    /// Both checks must pass every input. Criterion's times are for a pass over all of them.
    pub fn run(
        &mut self,
        name: &str,
        inputs: &[Vec<u8>],
        ours: impl Fn(&[u8]) -> bool,
        (peer_name, peer): (&str, impl Fn(&[u8]) -> bool),
    ) {
        let bytes: usize = inputs.iter().map(Vec::len).sum();
        let mut chosen = false;
        let mut group = self.criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Bytes(bytes as u64));
        group.bench_function("schemagate", |bencher| {
            chosen = true;
            bencher.iter(|| pass(inputs, &ours));
        });
        group.bench_function(peer_name, |bencher| bencher.iter(|| pass(inputs, &peer)));
        group.finish();
        if chosen {
            // Taking turns, and each side's best, keeps a busy machine from tilting the ratio.
            let rounds = (0..ROUNDS).map(|_| (pass(inputs, &ours), pass(inputs, &peer)));
            let (ours, peer) =
                rounds.fold((f64::MAX, f64::MAX), |best, next| (best.0.min(next.0), best.1.min(next.1)));
            let (size, ratio) = (bytes / inputs.len(), peer / ours);
            self.rows.push(format!("{name:<20}{size:>9}{ours:>13.0}{peer:>13.0}{ratio:>7.1}x  {peer_name}"));
        }
    }

    pub fn print_ratios(&self) {
        println!("\nNanoseconds for one input, the best of {ROUNDS} interleaved rounds:\n");
        println!("{:<20}{:>9}{:>13}{:>13}{:>8}", "", "bytes", "schemagate", "peer", "ratio");
        self.rows.iter().for_each(|row| println!("{row}"));
    }
}

/// Nanoseconds for each input.
fn pass(inputs: &[Vec<u8>], check: impl Fn(&[u8]) -> bool) -> f64 {
    let start = Instant::now();
    assert!(inputs.iter().all(|input| check(black_box(input))));
    start.elapsed().as_nanos() as f64 / inputs.len() as f64
}
