//! JSON text, described by an Avro definition or by a JSON Schema.
//!
//! Either compiles to a [`Plan`], which a [`Walker`] applies to the text in place. What a plan leaves
//! undecided goes to the jsonschema crate.

mod explain;
mod from_avro;
mod from_schema;
mod library;
mod plan;
pub mod scanner;
mod stack;
mod survey;
mod walk;

use explain::Declared;
use library::Library;
use plan::Plan;
use scanner::{SHORT, Scanner, WINDOW};
use survey::Survey;
use walk::{Stop, Walker};

use super::{Reason, Strictness, Violation};
use crate::schema::SchemaError;
use crate::schema::avro::AvroSchema;
use crate::schema::json_schema::{Graph, JsonSchema};

/// A search for repeated keys takes as long as this many readings.
const SURVEY_COST: usize = 2;

#[derive(Debug)]
pub struct JsonValidator {
    plan: Plan,
    declared: Declared,
    /// Bare `NaN` and `Infinity` are read.
    loose: bool,
    /// Only for a JSON Schema.
    library: Option<Box<Library>>,
}

#[derive(Clone, Copy)]
struct Attempt {
    /// How many rules fit on the stack.
    steps: usize,
    /// Of a repeated key only the last counts, and the text may still hold others.
    mind_repeats: bool,
}

impl JsonValidator {
    pub fn for_avro(schema: &AvroSchema, strictness: Strictness) -> Result<Self, SchemaError> {
        let (plan, declared) = from_avro::compile(schema, strictness);
        Ok(Self { plan, declared, loose: strictness == Strictness::Lenient, library: None })
    }

    pub fn for_json_schema(schema: &JsonSchema, strictness: Strictness) -> Result<Self, SchemaError> {
        let registry = schema.registry()?;
        let graph =
            Graph::new(&registry, &schema.base_uri()).map_err(|broken| SchemaError::new(broken.cause))?;
        let library = Library::new(schema, &registry, &graph, strictness)?;
        let (plan, declared) = from_schema::compile(&graph, strictness);
        Ok(Self { plan, declared, loose: false, library: Some(Box::new(library)) })
    }

    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        let mut copy;
        let padded = if payload.len() <= SHORT {
            copy = [0; SHORT + WINDOW];
            copy[..payload.len()].copy_from_slice(payload);
            &copy
        } else {
            payload
        };
        let Ok(padded) = simdutf8::basic::from_utf8(padded) else { return Err(not_utf8(payload)) };
        let scanner = Scanner::of_padded(padded, payload.len());
        if let Some(library) = &self.library
            && library.preference.take_turn()
            && library.accepts(scanner.text())
        {
            return Ok(());
        }
        self.attempt(scanner, Attempt { steps: stack::STEPS_AT_HAND, mind_repeats: self.library.is_some() })
    }

    #[inline(always)]
    fn attempt(&self, scanner: Scanner<'_>, attempt: Attempt) -> Result<(), Violation> {
        let text = scanner.text();
        let mut walker = Walker::new(&self.plan, scanner.loose(self.loose));
        let walked = walker.run(attempt.steps);
        let needs_survey = walker.assumed_unique_keys && attempt.mind_repeats;
        if let Some(library) = &self.library
            && matches!(walked, Ok(()) | Err(Stop::Undecided))
        {
            let reread = walker.reread() + if needs_survey { SURVEY_COST * text.len() } else { 0 };
            library.preference.note_walk(text.len(), if walked.is_ok() { reread } else { usize::MAX });
        }
        match walked {
            Ok(()) if !needs_survey => Ok(()),
            walked => self.settle(text, attempt, &walker, walked.err()),
        }
    }

    /// Finishes a walk that stopped, or whose success rests on no key being repeated.
    #[inline(never)]
    fn settle(
        &self,
        text: &str,
        attempt: Attempt,
        walker: &Walker<'_, '_>,
        stop: Option<Stop>,
    ) -> Result<(), Violation> {
        let faulted = stop == Some(Stop::Fault);
        let find_repeats =
            attempt.mind_repeats && (stop.is_none() || faulted && walker.fault_assumed_unique_keys());
        let scanner = Scanner::new(text).loose(self.loose);
        let mut survey = Survey::new(&scanner, faulted.then_some(walker.fault.at), find_repeats);
        survey.run()?;
        if !survey.replaced.is_empty() {
            return self.attempt(
                Scanner::new(&survey.without_replaced()),
                Attempt { mind_repeats: false, ..attempt },
            );
        }
        match (stop, &self.library) {
            (None, _) => Ok(()),
            (Some(Stop::Fault), _) => Err(explain::violation(&walker.fault, &survey.steps, &self.declared)),
            (Some(Stop::OutOfStack), _) if attempt.steps < stack::MAX_STEPS => {
                stack::with_room(stack::MAX_STEPS, || {
                    self.attempt(Scanner::new(text), Attempt { steps: stack::MAX_STEPS, ..attempt })
                })
            }
            (Some(Stop::OutOfStack), _) => Err(stack::exhausted()),
            (Some(Stop::OverBudget), _) => Err(explain::too_costly()),
            (Some(Stop::Undecided), Some(library)) => library.check(text, survey.depth, &self.declared),
            (Some(Stop::Flaw | Stop::Undecided), _) => Err(explain::not_json()),
        }
    }
}

#[cold]
fn not_utf8(payload: &[u8]) -> Violation {
    let at = str::from_utf8(payload).map_or_else(|error| error.valid_up_to(), str::len);
    Violation::new(
        Reason::BadText,
        format!("expected JSON text in UTF-8, found another encoding at byte {at}"),
    )
}
