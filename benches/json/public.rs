//! Public schemas with their real documents: the verdicts must be jsonschema's, and come no slower.
//!
//! The folder is laid out as `src` in SchemaStore's repository: `schemas/json/NAME.json`, with documents
//! in `test/NAME/` and `negative_test/NAME/`.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use schemagate::schema::json_schema::JsonSchema;
use schemagate::schema::{Format, SchemaError, Source};
use schemagate::validate::Strictness;
use schemagate::validate::json::JsonValidator;
use serde_json::Value;

const ROUNDS: usize = 15;
/// A round reads at least this much.
const ROUND_BYTES: usize = 50_000;

pub fn compare(folder: &Path) {
    let (mut ratios, mut documents, mut disagreements) = (Vec::new(), 0, 0);
    for file in json_files(&folder.join("schemas/json")) {
        let name = file.file_stem().unwrap().to_string_lossy().into_owned();
        let files = ["test", "negative_test"].map(|kind| json_files(&folder.join(kind).join(&name))).concat();
        if files.is_empty() {
            continue;
        }
        let (ours, peer) = match load(&file).and_then(|schema| validators(&schema)) {
            Ok(validators) => validators,
            Err(error) => {
                println!("skipped: {error}");
                continue;
            }
        };
        let ours = |payload: &[u8]| ours.check(payload).is_ok();
        let peer = |payload: &[u8]| {
            serde_json::from_slice::<Value>(payload).is_ok_and(|value| peer.is_valid(&value))
        };
        let mut valid = Vec::new();
        for file in files {
            let payload = fs::read(&file).unwrap();
            documents += 1;
            if ours(&payload) != peer(&payload) {
                println!("DISAGREEMENT: {}", file.display());
                disagreements += 1;
            } else if ours(&payload) {
                valid.push(payload);
            }
        }
        ratios.extend((!valid.is_empty()).then(|| (ratio(&valid, ours, peer), name)));
    }
    println!("\n{documents} documents, {disagreements} disagreements with serde_json and jsonschema.");
    report(ratios);
    assert_eq!(disagreements, 0);
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
    files.sort();
    files
}

fn load(file: &Path) -> Result<JsonSchema, SchemaError> {
    let name = file.file_name().unwrap().to_string_lossy();
    let mut source = Source::new(Format::JsonSchema, name, fs::read(file).unwrap());
    loop {
        let error = match JsonSchema::parse(&source) {
            Ok(schema) => return Ok(schema),
            Err(error) => error,
        };
        let absent = error.missing_import.clone().filter(|name| !source.imports.contains_key(name));
        let found = absent.and_then(|name| Some((name.clone(), fs::read(file.with_file_name(name)).ok()?)));
        source.imports.extend([found.ok_or(error)?]);
    }
}

fn validators(schema: &JsonSchema) -> Result<(JsonValidator, jsonschema::Validator), SchemaError> {
    let (ours, registry) = (JsonValidator::for_json_schema(schema, Strictness::Lenient)?, schema.registry()?);
    let options = jsonschema::options().offline().with_registry(&registry).with_base_uri(schema.base_uri());
    Ok((ours, options.build(&schema.root).unwrap()))
}

/// How many times faster we are, by each side's best of the interleaved rounds.
fn ratio(payloads: &[Vec<u8>], ours: impl Fn(&[u8]) -> bool, peer: impl Fn(&[u8]) -> bool) -> f64 {
    let count = payloads.len() * ROUND_BYTES.div_ceil(payloads.iter().map(Vec::len).sum());
    let time = |check: &dyn Fn(&[u8]) -> bool| {
        let start = Instant::now();
        assert!(payloads.iter().cycle().take(count).all(|payload| check(black_box(payload))));
        start.elapsed()
    };
    let (ours, peer): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (time(&ours), time(&peer))).unzip();
    peer.iter().min().unwrap().div_duration_f64(*ours.iter().min().unwrap())
}

fn report(mut ratios: Vec<(f64, String)>) {
    assert!(!ratios.is_empty(), "the folder holds no schema with a valid document");
    ratios.sort_by(|one, other| one.0.total_cmp(&other.0));
    let slower = ratios.iter().filter(|(ratio, _)| *ratio < 1.0).count();
    println!(
        "{} schemas timed: {:.1}x at the median, {slower} slower. The lowest:",
        ratios.len(),
        ratios[ratios.len() / 2].0
    );
    ratios.iter().take(15).for_each(|(ratio, name)| println!("{ratio:>7.2}x  {name}"));
}
