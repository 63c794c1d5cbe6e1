//! The jsonschema crate, which judges the schema, and the documents that a plan leaves undecided.

mod pattern;
mod preference;
mod words;

use std::sync::OnceLock;

use jsonschema::json::{Json, JsonText, SerdeJson};
use jsonschema::{PatternOptions, Registry, Validator};
use preference::Preference;
use serde_json::{Map, Value};

use super::explain::{Declared, not_json, too_costly};
use super::scanner::{Flaw, Kind, Scanner};
use super::stack;
use crate::schema::SchemaError;
use crate::schema::json_schema::{Graph, JsonSchema};
use crate::validate::{Reason, Strictness, Violation};

/// The crate explains a failed choice by every error of every branch, which can multiply at each level.
/// It is asked why only if the payload's length times the subschemas that may meet one value is below this.
const MAX_EXPLAINING: usize = 1 << 22;
const MAX_FAN_OUT: usize = 1 << 12;
/// The crate's own reader refuses text that nests deeper.
const READERS_DEPTH: usize = 128;
/// The depth up to which those subschemas are counted.
const COUNTED_DEPTH: usize = 24;
/// The backtracking that `patternProperties` may do.
const MAX_STEPS_FOR_A_KEY: usize = 1 << 11;

#[derive(Debug)]
pub struct Library {
    pub preference: Preference,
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
        // With the crate's own `pattern`, which finds a bad one at once.
        build::<SerdeJson>(schema, registry, strictness, false)?;
        let (of_text, of_values) = (OnceLock::new(), OnceLock::new());
        Ok(Self {
            preference: Preference::default(),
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
        let check = || self.check_here(text, explain.then_some(declared));
        stack::with_room((depth + 1) * self.chain, || {
            pattern::budgeted(text.len(), check).map_err(|_| too_costly())?
        })
    }

    /// A quick answer for a document that is shallow and valid. `false` says nothing.
    pub fn accepts(&self, text: &str) -> bool {
        let (scanner, levels) = (Scanner::new(text), (stack::STEPS_AT_HAND / self.chain).saturating_sub(1));
        let is_valid =
            || Some(self.built(&self.of_text).ok()?.is_valid(JsonText::parse(text.as_bytes()).ok()?.root()));
        let has_few_brackets = || memchr::memchr2_iter(b'{', b'[', text.as_bytes()).nth(levels).is_none();
        (levels >= READERS_DEPTH
            || has_few_brackets()
            || scanner.skip_within(scanner.start(), levels).is_ok())
            && matches!(pattern::budgeted(text.len(), is_valid), Ok(Some(true)))
    }

    fn check_here(&self, text: &str, explain: Option<&Declared>) -> Result<(), Violation> {
        if let Ok(document) = JsonText::parse(text.as_bytes()) {
            return judge(self.built(&self.of_text)?, document.root(), explain);
        }
        let scanner = Scanner::new(text);
        let (value, _) = decode(&scanner, scanner.start()).map_err(|_| not_json())?;
        judge(self.built(&self.of_values)?, &value, None)
    }

    fn built<'a, F: Json>(
        &self,
        cell: &'a OnceLock<Result<Validator<F>, SchemaError>>,
    ) -> Result<&'a Validator<F>, Violation> {
        let built = cell.get_or_init(|| build(&self.schema, &self.schema.registry()?, self.strictness, true));
        built.as_ref().map_err(|error| Violation::new(Reason::UnusableSchema, error.to_string()))
    }
}

fn build<F: Json>(
    schema: &JsonSchema,
    registry: &Registry<'_>,
    strictness: Strictness,
    budgeted: bool,
) -> Result<Validator<F>, SchemaError> {
    let mut options =
        jsonschema::options_for::<F>().offline().with_registry(registry).with_base_uri(schema.base_uri());
    if strictness == Strictness::Strict {
        options = options.should_validate_formats(true);
    }
    if budgeted {
        options =
            options.with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_STEPS_FOR_A_KEY));
        options = options.with_keyword("pattern", |_, source, _| pattern::keyword(source));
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
    let mut counts: Option<Vec<usize>> = None;
    while by_depth.len() <= COUNTED_DEPTH && most < MAX_FAN_OUT {
        let mut deeper = count_applied(graph, counts.as_deref(), 0);
        if graph.subschemas.iter().any(|subschema| subschema.dynamic) {
            // A dynamic reference may lead to the costliest subschema.
            deeper = count_applied(graph, counts.as_deref(), deeper.iter().copied().max().unwrap_or(0));
        }
        most = deeper[0].max(most);
        by_depth.extend((most < MAX_FAN_OUT).then_some(most));
        counts = Some(deeper);
    }
    by_depth
}

/// For each subschema, how many it may apply to one value that lies a level deeper than those of `before`.
fn count_applied(graph: &Graph<'_>, before: Option<&[usize]>, by_dynamic_reference: usize) -> Vec<usize> {
    let mut counts = vec![0_usize; graph.subschemas.len()];
    for id in &graph.order {
        let subschema = &graph.subschemas[*id];
        let own =
            before.map_or(Some(1), |before| subschema.children.iter().map(|child| before[*child]).max());
        let others = subschema.in_place.iter().map(|other| counts[*other]);
        let dynamic = subschema.dynamic.then_some(by_dynamic_reference);
        counts[*id] = others.chain(own).chain(dynamic).fold(0, usize::saturating_add);
    }
    counts
}
