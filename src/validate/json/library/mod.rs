//! The jsonschema crate, which judges the schema, and the documents that a plan leaves undecided.

mod words;

use std::sync::OnceLock;

use jsonschema::json::{Json, JsonText, SerdeJson};
use jsonschema::{Registry, Validator};
use serde_json::{Map, Value};

use super::explain::Declared;
use super::scanner::{Flaw, Kind, Scanner};
use super::stack;
use crate::schema::SchemaError;
use crate::schema::json_schema::{Graph, JsonSchema};
use crate::validate::{Reason, Strictness, Violation};

/// The crate explains a failed choice by every error of every branch, which can multiply at each level.
/// It is asked why only if the payload's length times the subschemas that may meet one value is below this.
const MAX_EXPLAINING: usize = 1 << 24;
/// The depth up to which those subschemas are counted.
const COUNTED_DEPTH: usize = 24;

#[derive(Debug)]
pub struct Library {
    schema: JsonSchema,
    strictness: Strictness,
    /// Most plans decide everything, so these are built when first needed.
    of_text: OnceLock<Result<Validator<JsonText>, SchemaError>>,
    /// For documents that nest past the limit of the crate's own reader.
    of_values: OnceLock<Result<Validator<SerdeJson>, SchemaError>>,
    chain: usize,
    /// By a document's depth, how many subschemas may meet one of its values.
    fan_out: Vec<usize>,
}

impl Library {
    pub fn new(
        schema: &JsonSchema,
        registry: &Registry<'_>,
        graph: &Graph<'_>,
        strictness: Strictness,
    ) -> Result<Self, SchemaError> {
        build::<SerdeJson>(schema, registry, strictness)?;
        let (of_text, of_values) = (OnceLock::new(), OnceLock::new());
        Ok(Self {
            schema: schema.clone(),
            strictness,
            of_text,
            of_values,
            chain: graph.chain,
            fan_out: fan_out(graph),
        })
    }

    /// Takes well-formed text, which nests `depth` deep.
    pub fn check(&self, text: &str, depth: usize, declared: &Declared) -> Result<(), Violation> {
        let explain =
            self.fan_out.get(depth).is_some_and(|count| count.saturating_mul(text.len()) < MAX_EXPLAINING);
        stack::with_room((depth + 1) * self.chain, || match JsonText::parse(text.as_bytes()) {
            Ok(document) => judge(self.built(&self.of_text)?, document.root(), explain.then_some(declared)),
            Err(_) => {
                let scanner = Scanner::new(text);
                let decoded = decode(&scanner, scanner.start());
                let (value, _) =
                    decoded.map_err(|_| Violation::new(Reason::Malformed, "the text is not JSON"))?;
                judge(self.built(&self.of_values)?, &value, None)
            }
        })
    }

    fn built<'a, F: Json>(
        &self,
        cell: &'a OnceLock<Result<Validator<F>, SchemaError>>,
    ) -> Result<&'a Validator<F>, Violation> {
        let built = cell.get_or_init(|| build(&self.schema, &self.schema.registry()?, self.strictness));
        built.as_ref().map_err(|error| Violation::new(Reason::UnusableSchema, error.to_string()))
    }
}

fn build<F: Json>(
    schema: &JsonSchema,
    registry: &Registry<'_>,
    strictness: Strictness,
) -> Result<Validator<F>, SchemaError> {
    let mut options =
        jsonschema::options_for::<F>().offline().with_registry(registry).with_base_uri(schema.base_uri());
    if strictness == Strictness::Strict {
        options = options.should_validate_formats(true);
    }
    let built = options.build(&schema.root);
    built.map_err(|error| {
        SchemaError::new(format!("not a valid JSON Schema at #{}: {error}", error.instance_path()))
    })
}

fn judge<F: Json>(
    validator: &Validator<F>,
    document: F::Node<'_>,
    explain: Option<&Declared>,
) -> Result<(), Violation> {
    if validator.is_valid(document.clone()) {
        return Ok(());
    }
    let explained =
        explain.and_then(|declared| Some(words::violation(&validator.validate(document).err()?, declared)));
    Err(explained
        .unwrap_or_else(|| Violation::new(Reason::Constraint, "the value does not match the schema")))
}

fn decode(scanner: &Scanner<'_>, at: usize) -> Result<(Value, usize), Flaw> {
    let (mut members, mut items) = (Map::new(), Vec::new());
    match scanner.kind(at)? {
        Kind::Object => {
            let end = scanner.each_member(at, |key, at| {
                let (value, end) = decode(scanner, at)?;
                members.insert(key.decode().into_owned(), value);
                Ok(end)
            });
            Ok((members.into(), end?))
        }
        Kind::Array => {
            let end = scanner.each_item(at, |at| {
                let (value, end) = decode(scanner, at)?;
                items.push(value);
                Ok(end)
            });
            Ok((items.into(), end?))
        }
        _ => {
            let end = scanner.skip(at)?;
            Ok((serde_json::from_str(&scanner.text()[at..end]).map_err(|_| Flaw(at))?, end))
        }
    }
}

fn fan_out(graph: &Graph<'_>) -> Vec<usize> {
    let (mut by_depth, mut most) = (Vec::new(), 0);
    let mut one_level_up = Vec::new();
    while by_depth.len() <= COUNTED_DEPTH && most < MAX_EXPLAINING {
        let mut counts = vec![0_usize; graph.subschemas.len()];
        for id in &graph.order {
            let subschema = &graph.subschemas[*id];
            let own = subschema.children.iter().filter_map(|child| one_level_up.get(*child)).max();
            let own = own.copied().unwrap_or(usize::from(by_depth.is_empty()));
            counts[*id] =
                subschema.in_place.iter().fold(own, |sum, other| sum.saturating_add(counts[*other]));
        }
        most = counts[0].max(most);
        by_depth.push(most);
        one_level_up = counts;
    }
    by_depth
}
