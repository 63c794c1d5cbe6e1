//! The keywords that hold no subschemas: types, lists of values, bounds, patterns and `required`.

use std::cmp::Ordering;

use jsonschema::Draft;
use serde_json::{Map, Value};

use super::node::Node;
use super::written::{ARRAY, INTEGER, NUMBER, OBJECT, STRING, TYPE_NAMES, Types, Written, strings, types_of};
use crate::schema::compat::{Direction, Outcome, refuse};

/// Whether the writer's value of a keyword implies the reader's.
type Implies = fn(written: &Value, read: &Value) -> bool;

const AT_LEAST: Implies = |written, read| order(written, read).is_some_and(Ordering::is_ge);
const AT_MOST: Implies = |written, read| order(written, read).is_some_and(Ordering::is_le);
const SAME: Implies = |written, read| written == read;

/// Each with the type that it limits.
const LIMITS: [(&str, Types, Implies); 12] = [
    ("minLength", STRING, AT_LEAST),
    ("maxLength", STRING, AT_MOST),
    ("pattern", STRING, SAME),
    ("format", STRING, SAME),
    ("contentEncoding", STRING, SAME),
    ("contentMediaType", STRING, SAME),
    ("minItems", ARRAY, AT_LEAST),
    ("maxItems", ARRAY, AT_MOST),
    ("uniqueItems", ARRAY, SAME),
    ("minProperties", OBJECT, AT_LEAST),
    ("maxProperties", OBJECT, AT_MOST),
    ("multipleOf", NUMBER, |written, read| {
        let whole = written.as_u64().zip(read.as_u64());
        written == read || whole.is_some_and(|(written, read)| written.is_multiple_of(read))
    }),
];

/// The inclusive keyword, the exclusive one, and where allowed numbers lie from the bound.
const BOUNDS: [(&str, &str, Ordering); 2] =
    [("minimum", "exclusiveMinimum", Ordering::Greater), ("maximum", "exclusiveMaximum", Ordering::Less)];

pub fn check(reader: Node, written: &Written, direction: Direction) -> Outcome {
    let (reading, writing) = (direction.reader(), direction.writer());
    let unread = written.types & !types_of(reader);
    if let Some((name, _)) = TYPE_NAMES.iter().find(|(_, types)| unread & types != 0) {
        return refuse(match reader.get("type") {
            Some(types) => format!("{writing} allows the type \"{name}\", but {reading} only {types}"),
            None => format!("{writing} allows it, but {reading} does not"),
        });
    }
    match &written.values {
        Some(values) => check_values(reader, values, direction),
        None if reader.has_any(&["enum", "const"]) => {
            refuse(format!("{reading} allows only listed values, but {writing} allows others"))
        }
        None => {
            check_required(reader, written, direction)?;
            match unproved_limit(reader, written).or_else(|| unproved_bound(reader, written)) {
                Some(keyword) => refuse(format!(
                    "{reading} has \"{keyword}\": {}, which {writing} cannot be proved to satisfy",
                    reader.value[keyword]
                )),
                None => Ok(()),
            }
        }
    }
}

/// Listed values are simply tried.
fn check_values(reader: Node, values: &[&Value], direction: Direction) -> Outcome {
    let keywords = (LIMITS.iter().map(|(keyword, ..)| *keyword))
        .chain(BOUNDS.iter().flat_map(|&(inclusive, exclusive, _)| [inclusive, exclusive]))
        .chain(["enum", "const", "required"]);
    let limits: Map<_, _> =
        keywords.filter_map(|keyword| Some((keyword.to_owned(), reader.get(keyword)?.clone()))).collect();
    if limits.is_empty() {
        return Ok(());
    }
    // Building a validator costs about a thousand looks.
    reader.look(1000 + values.len() + limits.get("enum").and_then(Value::as_array).map_or(0, Vec::len));
    let options = jsonschema::options().with_draft(reader.draft).should_validate_formats(true);
    let validator = options.build(&limits.into()).ok();
    match values.iter().find(|value| !validator.as_ref().is_some_and(|it| it.is_valid(value))) {
        Some(value) => {
            refuse(format!("{} allows {value}, but {} does not", direction.writer(), direction.reader()))
        }
        None => Ok(()),
    }
}

fn check_required(reader: Node, written: &Written, direction: Direction) -> Outcome {
    let present = written.required();
    let mut required = reader.get("required").into_iter().flat_map(strings);
    match required.find(|name| written.types & OBJECT != 0 && !present.contains(name)) {
        Some(name) => {
            refuse(format!("{} requires it, but {} may leave it out", direction.reader(), direction.writer()))
                .map_err(|refusal| refusal.within(name))
        }
        None => Ok(()),
    }
}

fn unproved_limit(reader: Node, written: &Written) -> Option<&'static str> {
    LIMITS.into_iter().find_map(|(keyword, types, implies)| {
        let read = reader.get(keyword).filter(|_| written.types & types != 0)?;
        let is_free = match keyword {
            "minLength" | "minItems" | "minProperties" => read == 0,
            "multipleOf" => read == 1 && written.types & NUMBER == INTEGER,
            _ => read == false,
        };
        // Later drafts take these as remarks, which bind no writer.
        let is_remark = |part: &Node| {
            (keyword == "format" || keyword.starts_with("content"))
                && part.draft > Draft::Draft7
                && reader.draft <= Draft::Draft7
        };
        let mut limits = written.parts.iter().filter(|it| !is_remark(it)).filter_map(|it| it.get(keyword));
        (!is_free && !limits.any(|limit| implies(limit, read))).then_some(keyword)
    })
}

fn unproved_bound(reader: Node, written: &Written) -> Option<&'static str> {
    let is_whole = written.types & NUMBER == INTEGER;
    BOUNDS.into_iter().filter(|_| written.types & NUMBER != 0).find_map(|(inclusive, exclusive, inward)| {
        let is_proved = |read: &Bound| {
            let mut known = written.parts.iter().flat_map(|&part| bounds(part, inclusive, exclusive));
            known.any(|bound| bound.implies(read, inward, is_whole))
        };
        bounds(reader, inclusive, exclusive).find(|read| !is_proved(read)).map(|read| read.keyword)
    })
}

struct Bound<'a> {
    keyword: &'static str,
    value: &'a Value,
    is_exclusive: bool,
}

impl Bound<'_> {
    fn implies(&self, read: &Bound, inward: Ordering, is_whole: bool) -> bool {
        // Among whole numbers, "above 0" is "at least 1".
        let next = self.value.as_i64().and_then(|bound| bound.checked_add(inward as i64)).map(Value::from);
        let (value, is_exclusive) = match &next {
            Some(next) if is_whole && self.is_exclusive => (next, false),
            _ => (self.value, self.is_exclusive),
        };
        let place = order(value, read.value);
        place == Some(inward) || place == Some(Ordering::Equal) && (is_exclusive || !read.is_exclusive)
    }
}

fn bounds<'a>(
    schema: Node<'a>,
    inclusive: &'static str,
    exclusive: &'static str,
) -> impl Iterator<Item = Bound<'a>> {
    // In draft 4 the exclusive keyword is a flag on the other.
    let flagged = schema.get(exclusive).is_some_and(|flag| flag == true);
    [(inclusive, flagged), (exclusive, true)].into_iter().filter_map(move |(keyword, is_exclusive)| {
        Some(Bound { keyword, value: schema.get(keyword).filter(|value| value.is_number())?, is_exclusive })
    })
}

fn order(one: &Value, other: &Value) -> Option<Ordering> {
    let (one, other) = (one.as_number()?, other.as_number()?);
    match one.as_i128().zip(other.as_i128()) {
        Some((one, other)) => Some(one.cmp(&other)),
        None => one.as_f64().partial_cmp(&other.as_f64()),
    }
}
