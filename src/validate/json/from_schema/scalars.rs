//! The keywords for types, lists of values, numbers and strings.

use jsonschema::{Draft, formats};
use serde_json::{Map, Value};

use super::{Compiler, count};
use crate::schema::json_schema::Subschema;
use crate::validate::Reason;
use crate::validate::json::plan::{
    Bound, Check, Logic, NumberRule, Opaque, Rule, StringRule, Whole, alternatives, clip,
};
use crate::validate::json::scanner::Kind;

pub fn allows_kind(subschema: &Subschema<'_>, kind: Kind) -> bool {
    match kind {
        Kind::Null => allows_type(subschema, "null"),
        Kind::True | Kind::False => allows_type(subschema, "boolean"),
        Kind::Number => allows_type(subschema, "number") || allows_type(subschema, "integer"),
        Kind::String => allows_type(subschema, "string"),
        Kind::Array => allows_type(subschema, "array"),
        Kind::Object => allows_type(subschema, "object"),
        Kind::NonFinite => false,
    }
}

fn allows_type(subschema: &Subschema<'_>, name: &str) -> bool {
    match subschema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|allowed| allowed == name),
        single => single.is_none_or(|allowed| allowed == name),
    }
}

/// `enum` and `const`.
pub fn listed(subschema: &Subschema<'_>, kind: Kind) -> Option<Vec<Rule>> {
    let mut lists = Vec::from_iter(subschema.get("const").map(std::slice::from_ref));
    if let Some(options) = subschema.get("enum") {
        lists.push(options.as_array()?);
    }
    Some(lists.into_iter().map(|options| among(options, kind)).collect())
}

fn among(all: &[Value], kind: Kind) -> Rule {
    let options: Vec<_> = all.iter().filter(|option| Kind::of(option) == kind).collect();
    match kind {
        _ if options.is_empty() => Rule::Never,
        Kind::Null | Kind::True | Kind::False => Rule::Always,
        Kind::String => StringRule::among(options.into_iter().filter_map(Value::as_str), Reason::Constraint),
        _ => Logic::Opaque(Opaque::Among(options.into_iter().cloned().collect()), alternatives(all)).into(),
    }
}

pub fn number(subschema: &Subschema<'_>) -> Option<Vec<Rule>> {
    let draft_4 = subschema.draft == Draft::Draft4;
    let mut bounds = Vec::new();
    for (inclusive, exclusive, upper) in
        [("minimum", "exclusiveMinimum", false), ("maximum", "exclusiveMaximum", true)]
    {
        let exclusive = subschema.get(exclusive);
        if let Some(limit) = subschema.get(inclusive) {
            let exclusive = draft_4 && exclusive == Some(&Value::Bool(true));
            bounds.push(Bound { limit: limit.as_number()?, upper, exclusive });
        }
        if let Some(limit) = exclusive.filter(|_| !draft_4) {
            bounds.push(Bound { limit: limit.as_number()?, upper, exclusive: true });
        }
    }
    let whole = match allows_type(subschema, "number") {
        true => Whole::NotRequired,
        false if draft_4 => Whole::AsWritten,
        false => Whole::ByValue,
    };
    let mut parts = vec![NumberRule::bounded(whole, &bounds)];
    if let Some(divisor) = subschema.get("multipleOf") {
        parts.push(by_library(subschema, &["multipleOf"], format!("a multiple of {divisor}"))?);
    }
    Some(parts)
}

impl<'a> Compiler<'_, 'a> {
    pub(super) fn string(&mut self, subschema: &Subschema<'a>) -> Option<Vec<Rule>> {
        let mut checks = Vec::new();
        if let Some(source) = subschema.get("pattern") {
            let source = source.as_str()?;
            checks.push((Check::Pattern(self.pattern(source)?), format!("a match for `{}`", clip(source))));
        }
        if let Some(name) = subschema.get("format").filter(|_| self.asserts_formats(subschema.draft)) {
            let name = name.as_str()?;
            checks.extend(
                format(name, subschema.draft).map(|it| (Check::Format(it), format!("the format `{name}`"))),
            );
        }
        let mut parts = vec![StringRule::rule(count(subschema, ["minLength", "maxLength"], 0)?, checks)];
        let content = ["contentEncoding", "contentMediaType"];
        let named: Vec<_> = content.iter().filter_map(|keyword| subschema.get(keyword)?.as_str()).collect();
        if subschema.draft == Draft::Draft7 && !named.is_empty() {
            parts.push(by_library(
                subschema,
                &content,
                format!("content in {}", clip(&named.join(" and "))),
            )?);
        }
        Some(parts)
    }
}

/// Leaves these keywords to the jsonschema crate, one value at a time.
fn by_library(subschema: &Subschema<'_>, keywords: &[&str], expected: String) -> Option<Rule> {
    let schema: Map<_, _> = keywords
        .iter()
        .filter_map(|keyword| Some((keyword.to_string(), subschema.get(keyword)?.clone())))
        .collect();
    let validator = jsonschema::options().offline().with_draft(subschema.draft).build(&schema.into()).ok()?;
    Some(Logic::Opaque(Opaque::Keywords(Box::new(validator)), expected).into())
}

/// The jsonschema crate's test for a format, if it knows one in this draft.
fn format(name: &str, draft: Draft) -> Option<fn(&str) -> bool> {
    let (since, is_valid): (Draft, fn(&str) -> bool) = match name {
        "date" => (Draft::Draft4, formats::is_valid_date),
        "date-time" => (Draft::Draft4, formats::is_valid_datetime),
        "email" => (Draft::Draft4, formats::is_valid_email),
        "hostname" if draft < Draft::Draft7 => (Draft::Draft4, formats::is_valid_hostname_rfc1034),
        "idn-email" => (Draft::Draft4, formats::is_valid_idn_email),
        "ipv4" => (Draft::Draft4, formats::is_valid_ipv4),
        "ipv6" => (Draft::Draft4, formats::is_valid_ipv6),
        "regex" => (Draft::Draft4, formats::is_valid_regex),
        "time" => (Draft::Draft4, formats::is_valid_time),
        "uri" => (Draft::Draft4, formats::is_valid_uri),
        "json-pointer" => (Draft::Draft6, formats::is_valid_json_pointer),
        "uri-reference" => (Draft::Draft6, formats::is_valid_uri_reference),
        "uri-template" => (Draft::Draft6, formats::is_valid_uri_template),
        "hostname" => (Draft::Draft7, formats::is_valid_hostname),
        "idn-hostname" => (Draft::Draft7, formats::is_valid_idn_hostname),
        "iri" => (Draft::Draft7, formats::is_valid_iri),
        "iri-reference" => (Draft::Draft7, formats::is_valid_iri_reference),
        "relative-json-pointer" => (Draft::Draft7, formats::is_valid_relative_json_pointer),
        "duration" => (Draft::Draft201909, formats::is_valid_duration),
        "uuid" => (Draft::Draft201909, formats::is_valid_uuid),
        _ => return None,
    };
    (draft >= since).then_some(is_valid)
}
