//! Progress on standard error while a long command runs, and its report on standard output.

use std::fmt::Display;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::loadgen::rollout::Progress;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Text,
    /// An object on one line
    Json,
}

impl Output {
    pub fn print(self, report: &(impl Display + Serialize)) -> io::Result<()> {
        match self {
            Self::Text => write!(io::stdout(), "{report}"),
            Self::Json => writeln!(io::stdout(), "{}", serde_json::to_string(report)?),
        }
    }
}

/// Shows `messages` and `more` until `work` is done: live on a terminal, and elsewhere in a line now and then.
pub async fn with_progress<T>(
    work: impl Future<Output = T>,
    messages: &AtomicU64,
    more: impl Fn() -> String,
) -> T {
    let (spinner, mut work) = (ProgressBar::new_spinner(), pin!(work));
    let period = Duration::from_millis(if spinner.is_hidden() { 15_000 } else { 250 });
    let mut before = messages.load(Relaxed);
    loop {
        if let Ok(outcome) = tokio::time::timeout(period, &mut work).await {
            spinner.finish_and_clear();
            return outcome;
        }
        let now = messages.load(Relaxed);
        let rate = (now - std::mem::replace(&mut before, now)) as f64 / period.as_secs_f64();
        let line = format!("{} messages, {} a second, {}", HumanCount(now), HumanCount(rate as u64), more());
        if spinner.is_hidden() {
            eprintln!("{line}");
        }
        spinner.set_message(line);
        spinner.tick();
    }
}

/// The first SIGINT or SIGTERM lets the command finish what it has begun, and a second ends it at once.
pub async fn stop_on_signal(stop: CancellationToken) -> anyhow::Result<()> {
    crate::cli::demo::stopped().await?;
    stop.cancel();
    crate::cli::demo::stopped().await?;
    std::process::exit(130)
}

pub fn progress_until_signal() -> Progress {
    let progress = Progress::default();
    tokio::spawn(stop_on_signal(progress.stop.clone()));
    progress
}
