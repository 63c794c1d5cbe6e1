//! The keywords that apply subschemas to an object's properties and an array's items.

use serde_json::Value;

use super::Inclusion;
use super::node::{CONDITIONAL, Node};
use super::written::{STRING, Written, strings};
use crate::schema::compat::{Outcome, refuse};

const DEPENDENCIES: [&str; 3] = ["dependencies", "dependentRequired", "dependentSchemas"];

impl<'a> Inclusion<'a> {
    pub(super) fn objects(&mut self, reader: Node<'a>, written: &Written<'a>) -> Outcome {
        for (name, schema) in reader.named("properties") {
            self.member(name, schema, written.property(name))?;
        }
        for (pattern, schema) in reader.named("patternProperties") {
            self.pattern_properties(pattern, schema, written)?;
        }
        if let Some((schema, scope)) = reader.leftovers() {
            let is_exact =
                reader.has_any(&["additionalProperties"]) || !scope.iter().any(|it| it.has_any(&CONDITIONAL));
            match self.leftover_properties(schema, &scope, written) {
                Err(_) if !is_exact => self.unproved("unevaluatedProperties"),
                outcome => outcome,
            }?;
        }
        if let Some(names) = reader.child("propertyNames") {
            self.includes(names, Written::all_of(written.children("propertyNames")).only(STRING))
                .or_else(|_| self.unproved("propertyNames"))?;
        }
        for keyword in DEPENDENCIES {
            if !reader.named(keyword).all(|(name, needs)| self.dependency_holds(name, needs, written)) {
                return self.unproved(keyword);
            }
        }
        Ok(())
    }

    fn member(&mut self, name: &str, schema: Node<'a>, written: Written<'a>) -> Outcome {
        let is_open = written.parts.is_empty() && schema.value != false;
        let (reading, writing) = (self.direction.reader(), self.direction.writer());
        let explain = |refusal| match is_open {
            true => refuse(format!(
                "{reading} limits this property, but {writing} does not declare it, and allows any value there \
                 for want of \"additionalProperties\": false"
            )),
            false => Err(refusal),
        };
        self.includes(schema, written).or_else(explain).map_err(|refusal| refusal.within(name))
    }

    fn pattern_properties(&mut self, pattern: &str, schema: Node<'a>, written: &Written<'a>) -> Outcome {
        let mut patterns = written.parts.iter().flat_map(|part| part.named("patternProperties"));
        if let Some((_, same)) = patterns.find(|(written, _)| *written == pattern) {
            return self.member("*", schema, Written::all_of([same]));
        }
        for name in written.declared().into_iter().filter(|name| schema.is_match(pattern, name)) {
            self.member(name, schema, written.property(name))?;
        }
        written.undeclared().into_iter().try_for_each(|(_, value)| self.member("*", schema, value))
    }

    fn leftover_properties(
        &mut self,
        schema: Node<'a>,
        scope: &[Node<'a>],
        written: &Written<'a>,
    ) -> Outcome {
        let is_left = |name: &&str| scope.iter().all(|part| part.declarations(name).is_empty());
        for name in written.declared().into_iter().filter(is_left) {
            self.member(name, schema, written.property(name))?;
        }
        for (pattern, value) in written.undeclared() {
            let mut patterns = scope.iter().flat_map(|part| part.named("patternProperties"));
            if patterns.any(|(known, _)| Some(known) == pattern) {
                continue;
            }
            let is_about_values = schema.value != false && !value.parts.is_empty();
            match self.includes(schema, value) {
                Ok(()) => {}
                Err(refusal) if is_about_values => return Err(refusal.within("*")),
                Err(_) => {
                    let (reading, writing) = (self.direction.reader(), self.direction.writer());
                    return refuse(format!("{writing} allows undeclared properties that {reading} does not"));
                }
            }
        }
        Ok(())
    }

    /// `needs` is a schema or a list of names, which must hold of an object that has `name`.
    fn dependency_holds(&mut self, name: &str, needs: Node<'a>, written: &Written<'a>) -> bool {
        let (lists, schemas): (Vec<_>, Vec<_>) = (written.parts.iter())
            .flat_map(|part| DEPENDENCIES.map(|keyword| Some(part.at(part.get(keyword)?.get(name)?))))
            .flatten()
            .partition(|needs| needs.value.is_array());
        let written = written.and(schemas);
        let mut present = written.required();
        present.extend(lists.iter().flat_map(|list| strings(list.value)));
        match needs.value {
            _ if written.property(name).is_void() => true,
            Value::Array(_) => strings(needs.value).all(|needed| present.contains(needed)),
            _ => self.holds(needs, written),
        }
    }

    pub(super) fn arrays(&mut self, reader: Node<'a>, written: &Written<'a>) -> Outcome {
        let prefixes = written.parts.iter().chain([&reader]).map(|part| part.items().0.len());
        // The index past every prefix stands for all the rest.
        let rest = prefixes.max().unwrap_or(0);
        for index in 0..=rest {
            if let Some(schema) = reader.item(index) {
                let step = if index == rest { "[]".into() } else { format!("[{index}]") };
                self.includes(schema, written.item(index)).map_err(|refusal| refusal.within(&step))?;
            } else if reader.child("unevaluatedItems").is_some_and(|it| !self.holds(it, written.item(index)))
            {
                return self.unproved("unevaluatedItems");
            }
        }
        let Some(wanted) = reader.child("contains") else { return Ok(()) };
        let counts = |part: Node<'a>| (part.get("minContains"), part.get("maxContains"));
        let is_proved = written.parts.iter().filter(|&&part| counts(part) == counts(reader)).any(|part| {
            part.child("contains").is_some_and(|held| match reader.get("maxContains") {
                Some(_) => self.is_equivalent(wanted, held),
                None => self.holds(wanted, Written::all_of([held])),
            })
        });
        if is_proved { Ok(()) } else { self.unproved("contains") }
    }
}
