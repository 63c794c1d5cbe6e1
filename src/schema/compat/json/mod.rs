//! Whether every document that one JSON Schema allows is allowed by another. That is undecidable in practice,
//! so this looks for a proof, keyword by keyword, and refuses when it finds none.

mod containers;
mod copy;
mod limits;
mod node;
mod written;

use super::walk::{Memo, Walk, too_intricate};
use super::{Direction, Outcome, refuse};
use crate::schema::json_schema::{Graph, JsonSchema};
use copy::is_copy;
use node::{DYNAMIC, Documents, Node};
use written::{ARRAY, OBJECT, Written};

pub fn reads(reader: &JsonSchema, writer: &JsonSchema, direction: Direction) -> Outcome {
    let registries = [reader, writer].map(|schema| (schema.registry().ok(), schema.base_uri()));
    let documents = (registries.each_ref())
        .map(|(registry, root)| Some(Documents::new(Graph::new(registry.as_ref()?, root).ok()?)));
    let [Some(reader), Some(writer)] = &documents else {
        return refuse("cannot be proved compatible: a reference cannot be resolved");
    };
    let mut inclusion = Inclusion { documents: [reader, writer], direction, memo: Memo::default() };
    let outcome = inclusion.includes(reader.node(0), Written::all_of([writer.node(0)]));
    if outcome.is_err() && inclusion.is_exhausted() { too_intricate() } else { outcome }
}

struct Inclusion<'a> {
    documents: [&'a Documents<'a>; 2],
    direction: Direction,
    memo: Memo<(Node<'a>, Written<'a>)>,
}

impl<'a> Walk for Inclusion<'a> {
    type Pair = (Node<'a>, Written<'a>);

    fn memo(&mut self) -> &mut Memo<Self::Pair> {
        &mut self.memo
    }

    fn compare(&mut self, (reader, written): &Self::Pair) -> Outcome {
        let Err(refusal) = self.keywords(*reader, written) else { return Ok(()) };
        let is_inexact = reader.has_any(&["unevaluatedItems", "unevaluatedProperties"]);
        if written.is_void() || is_inexact && written.parts.iter().any(|&part| is_copy(*reader, part)) {
            return Ok(());
        }
        // What cannot be shown of all the values at once may hold case by case.
        let has_choice = reader.has_any(&["anyOf", "oneOf", "if"]);
        match written.branches().or_else(|| written.kinds().filter(|_| has_choice)) {
            Some(cases) => cases.into_iter().try_for_each(|case| self.includes(*reader, case)),
            None => Err(refusal),
        }
    }
}

impl<'a> Inclusion<'a> {
    fn includes(&mut self, reader: Node<'a>, written: Written<'a>) -> Outcome {
        match written.types {
            0 => Ok(()),
            _ if self.is_exhausted() => too_intricate(),
            _ => self.visit((reader, written)),
        }
    }

    fn is_exhausted(&self) -> bool {
        self.documents.iter().any(|documents| documents.is_exhausted())
    }

    fn holds(&mut self, reader: Node<'a>, written: Written<'a>) -> bool {
        self.includes(reader, written).is_ok()
    }

    fn is_equivalent(&mut self, one: Node<'a>, other: Node<'a>) -> bool {
        self.holds(one, Written::all_of([other])) && self.holds(other, Written::all_of([one]))
    }

    fn unproved(&self, keyword: &str) -> Outcome {
        let (reading, writing) = (self.direction.reader(), self.direction.writer());
        refuse(format!("{reading} has \"{keyword}\", which {writing} cannot be proved to satisfy"))
    }

    fn keywords(&mut self, reader: Node<'a>, written: &Written<'a>) -> Outcome {
        limits::check(reader, written, self.direction)?;
        if let Some(keyword) = DYNAMIC.iter().find(|keyword| reader.get(keyword).is_some()) {
            return self.unproved(keyword);
        }
        for part in reader.target().into_iter().chain(reader.list("allOf")) {
            self.includes(part, written.clone())?;
        }
        if written.types & OBJECT != 0 {
            self.objects(reader, written)?;
        }
        if written.types & ARRAY != 0 {
            self.arrays(reader, written)?;
        }
        if reader.get("anyOf").is_some() {
            self.branch(reader, "anyOf", written)?;
        }
        self.one_of(reader, written)?;
        self.condition(reader, written)?;
        match reader.child("not") {
            Some(banned) if !self.excludes(banned, written) => self.unproved("not"),
            _ => Ok(()),
        }
    }

    /// The branch that takes all that is written.
    fn branch(
        &mut self,
        reader: Node<'a>,
        keyword: &str,
        written: &Written<'a>,
    ) -> Result<Node<'a>, super::Incompatibility> {
        let mut closest = None;
        for branch in reader.list(keyword).into_iter().filter(|&branch| !written.and([branch]).is_void()) {
            match self.includes(branch, written.clone()) {
                Ok(()) => return Ok(branch),
                Err(refusal) => closest.get_or_insert(refusal),
            };
        }
        let (reading, writing) = (self.direction.reader(), self.direction.writer());
        closest.map_or_else(
            || refuse(format!("{writing} allows values for which {reading}'s \"{keyword}\" has no branch")),
            Err,
        )
    }

    fn one_of(&mut self, reader: Node<'a>, written: &Written<'a>) -> Outcome {
        let branches = reader.list("oneOf");
        let is_unchanged = |theirs: Vec<Node<'a>>| {
            theirs.len() == branches.len()
                && theirs.into_iter().zip(&branches).all(|(one, &other)| self.is_equivalent(one, other))
        };
        if branches.is_empty() || written.parts.iter().map(|part| part.list("oneOf")).any(is_unchanged) {
            return Ok(());
        }
        let taken = self.branch(reader, "oneOf", written)?;
        let is_alone = branches.into_iter().all(|other| other == taken || self.excludes(other, written));
        if is_alone { Ok(()) } else { self.unproved("oneOf") }
    }

    /// Whether nothing that is written satisfies `schema`.
    fn excludes(&mut self, schema: Node<'a>, written: &Written<'a>) -> bool {
        if self.is_exhausted() {
            return false;
        }
        // A value that has one branch of a `oneOf` has no other.
        let rivals = written.parts.iter().map(|part| part.list("oneOf")).flat_map(|branches| {
            let taken = branches.iter().copied().find(|branch| written.parts.contains(branch));
            branches.into_iter().filter(move |&branch| taken.is_some_and(|taken| taken != branch))
        });
        let mut ruled_out = written.children("not").chain(rivals);
        written.and([schema]).is_void() || ruled_out.any(|it| self.holds(it, Written::all_of([schema])))
    }

    fn condition(&mut self, reader: Node<'a>, written: &Written<'a>) -> Outcome {
        let Some(test) = reader.child("if") else { return Ok(()) };
        let twin = (written.parts.iter())
            .find(|part| part.child("if").is_some_and(|theirs| self.is_equivalent(test, theirs)));
        if let Some(then) = reader.child("then").filter(|_| !self.excludes(test, written)) {
            self.includes(then, written.and([test].into_iter().chain(twin.and_then(|it| it.child("then")))))?;
        }
        match reader.child("else").filter(|_| !self.holds(test, written.clone())) {
            Some(otherwise) => self.includes(otherwise, written.and(twin.and_then(|it| it.child("else")))),
            None => Ok(()),
        }
    }
}
