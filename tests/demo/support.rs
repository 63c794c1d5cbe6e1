use std::path::Path;
use std::process::{Child, Command, Output};

use schemagate::loadgen::broker::{Broker, Storage};
use serde_json::Value;

pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_schemagate"));
    command.args(arguments.split_whitespace()).current_dir(folder).env_clear().env("HOME", folder);
    command
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self.stdout.parse().unwrap()
    }

    #[track_caller]
    pub fn fails_with(&self, text: &str) {
        assert!(
            self.code == 2 && self.stderr.contains(text),
            "{}: {}{}",
            self.code,
            self.stdout,
            self.stderr
        );
    }
}

pub fn run(folder: &Path, arguments: &str) -> Ran {
    let Output { status, stdout, stderr } = command(folder, arguments).output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: status.code().unwrap(), stdout, stderr }
}

pub struct KilledOnDrop(pub Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A stand-in broker that keeps what it is sent, and a folder to run commands in.
pub struct Site {
    pub broker: Broker,
    pub runtime: tokio::runtime::Runtime,
    pub folder: tempfile::TempDir,
}

impl Site {
    pub fn new() -> Self {
        let runtime = schemagate::net::runtime().unwrap();
        let broker = runtime.block_on(async { Broker::start(([127, 0, 0, 1], 0).into(), Storage::Keep) });
        Self { broker: broker.unwrap(), runtime, folder: tempfile::tempdir().unwrap() }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), content).unwrap();
    }

    /// `BROKER` in the arguments stands for the broker's URL.
    pub fn run(&self, arguments: &str) -> Ran {
        run(self.folder.path(), &arguments.replace("BROKER", &self.broker.url()))
    }
}
