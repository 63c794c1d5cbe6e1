//! Times two checks on the same inputs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};

const ROUNDS: usize = 25;
/// Each piece of the inputs counts with its best time. One this short is seldom interrupted on a busy machine.
const PIECE_BYTES: usize = 64 << 10;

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
            let pieces: Vec<_> = inputs.chunks(inputs.len().div_ceil(bytes.div_ceil(PIECE_BYTES))).collect();
            let mut best = [vec![Duration::MAX; pieces.len()], vec![Duration::MAX; pieces.len()]];
            for _ in 0..ROUNDS {
                keep_best(&mut best[0], &pieces, &ours);
                keep_best(&mut best[1], &pieces, &peer);
            }
            let [ours, peer] =
                best.map(|best| best.iter().sum::<Duration>().as_nanos() as f64 / inputs.len() as f64);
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

fn keep_best(best: &mut [Duration], pieces: &[&[Vec<u8>]], check: impl Fn(&[u8]) -> bool) {
    for (best, piece) in best.iter_mut().zip(pieces) {
        let start = Instant::now();
        pass(piece, &check);
        *best = start.elapsed().min(*best);
    }
}

fn pass(inputs: &[Vec<u8>], check: impl Fn(&[u8]) -> bool) {
    assert!(inputs.iter().all(|input| check(black_box(input))));
}
