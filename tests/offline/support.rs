use std::io::Write;
use std::process::{Child, Command, Stdio};

use schemagate::policy::rules::{BoundRules, Rule};
use schemagate::schema::compat::{self, Strategy};
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::{Strictness, Validator};
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn parse(format: Format, text: impl ToString) -> Definition {
    let text = text.to_string();
    Definition::parse(&Source::new(format, "schema", &*text))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub fn pulsar(type_name: &str, schema: impl ToString, properties: Value) -> Definition {
    parse(Format::Pulsar, json!({"type": type_name, "schema": schema.to_string(), "properties": properties}))
}

pub fn record(fields: Value) -> Value {
    json!({"type": "record", "name": "Order", "fields": fields})
}

/// "ok", or the refusal.
pub fn change(strategy: Strategy, old: &Definition, new: &Definition) -> String {
    compat::check(strategy, &[old], new).map_or_else(|refusal| refusal.to_string(), |()| "ok".into())
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

/// A valid payload, to try rules on.
pub struct Message {
    definition: Option<Definition>,
    payload: Vec<u8>,
}

impl Message {
    pub fn new(definition: &Definition, payload: impl Into<Vec<u8>>) -> Self {
        let payload = payload.into();
        Validator::compile(definition, Strictness::Lenient).unwrap().check(&payload).unwrap();
        Self { definition: Some(definition.clone()), payload }
    }

    pub fn json(text: impl ToString) -> Self {
        Self { definition: None, payload: text.to_string().into() }
    }

    /// "ok", or the violation.
    pub fn verdict(&self, rules: &[&str]) -> String {
        let rules: Vec<_> = rules.iter().map(|rule| Rule::compile(rule).unwrap()).collect();
        let verdict = BoundRules::new(&rules, self.definition.as_ref()).check(&self.payload);
        verdict.map_or_else(|violation| violation.to_string(), |()| "ok".into())
    }

    /// Each rule holds and its negation does not: alone, among the others, within a count, which only the
    /// interpreter runs, and beside a rule that decodes everything.
    #[track_caller]
    pub fn satisfies(&self, rules: &[&str]) {
        for rule in rules {
            assert_eq!(self.verdict(&[rule]), "ok");
            assert_contains(&self.verdict(&[&format!("!({rule})")]), "does not hold");
            assert_eq!(self.verdict(&[&format!("[1].exists_one(once, {rule})")]), "ok");
            assert_eq!(self.verdict(&[rule, "type(this) != type"]), "ok");
        }
        assert_eq!(self.verdict(rules), "ok");
    }
}

/// A temporary folder in which the binary runs.
pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    /// It starts with the sample contracts.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("order.json", include_str!("../../config/contracts/order.json"));
        folder.write("order.avsc", include_str!("../../config/contracts/order.avsc"));
        folder.write("order.proto", include_str!("../../config/contracts/order.proto"));
        folder
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Arguments are separated by spaces.
    pub fn spawn(&self, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_schemagate"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        finish(self.spawn(arguments))
    }

    pub fn pipe(&self, input: &str, arguments: &str) -> Outcome {
        let mut child = self.spawn(arguments);
        child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
        finish(child)
    }
}

pub fn finish(child: Child) -> Outcome {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
