//! Rules that read a value more than once.

use jsonschema::json::{cmp, unique};
use serde_json::Value;

use super::index::Index;
use super::unique::plainly_unique;
use super::{Fault, Level, Stop, Walked, Walker};
use crate::validate::Reason;
use crate::validate::json::plan::{All, Choice, Count, Logic, NodeId, Opaque, Rule, Tags};
use crate::validate::json::scanner::{Kind, Next};

/// What trying a rule costs besides its reading, in bytes.
const TRIAL_COST: usize = 8;
const READINGS_BEFORE_INDEX: usize = 2;

/// A value to which several rules are applied.
struct Subject {
    at: usize,
    level: Level,
    /// Known once a rule has held.
    end: Option<usize>,
    /// How many rules have read it that an index would have served.
    readings: usize,
    /// Of an object's members, once that pays.
    index: Option<Index>,
}

impl<'p> Walker<'p, '_> {
    #[inline(never)]
    pub(super) fn logic(&mut self, logic: &'p Logic, at: usize, level: Level) -> Walked {
        let mut subject = Subject { at, level, end: None, readings: 0, index: None };
        self.combine(logic, &mut subject)?;
        subject.end.map_or_else(|| self.apply(&Rule::Always, at, level), Ok)
    }

    /// A condition that fails early need not find the value's end.
    fn combine(&mut self, logic: &'p Logic, subject: &mut Subject) -> Result<(), Stop> {
        let Subject { at, level, .. } = *subject;
        let end = match logic {
            Logic::All(all) => return self.require_all(all, subject),
            Logic::Choice(choice) => return self.choose(choice, subject),
            Logic::If { condition, then, otherwise } => {
                return self.branch(condition, [otherwise, then], subject);
            }
            Logic::Contains(node, allowed) => self.contains(*node, *allowed, at, level)?,
            Logic::Unique => self.unique(at, level)?,
            Logic::Opaque(test, expected) => self.opaque(test, expected, at, level)?,
            Logic::Undecided => return Err(Stop::Undecided),
        };
        self.note_read(subject, end);
        Ok(())
    }

    fn require(&mut self, rule: &'p Rule, subject: &mut Subject) -> Result<(), Stop> {
        let Subject { at, level, .. } = *subject;
        match rule {
            Rule::Always => {}
            Rule::Logic(logic) if !self.memo.is_needed() => {
                subject.level = level.below()?;
                let outcome = self.combine(logic, subject);
                subject.level = level;
                outcome?
            }
            Rule::Object(object)
                if object.minds_only_fields()
                    && let Some(index) = self.index_if_read_often(subject)? =>
            {
                self.indexed_members(object, index, at, level.below()?.inside()?)?
            }
            _ => self.apply(rule, at, level).map(|end| self.note_read(subject, end))?,
        }
        self.memo.charge(TRIAL_COST);
        Ok(())
    }

    fn note_read(&mut self, subject: &mut Subject, end: usize) {
        self.memo.charge(subject.end.replace(end).map_or(0, |end| end - subject.at));
    }

    fn index_if_read_often<'s>(&mut self, subject: &'s mut Subject) -> Result<Option<&'s Index>, Stop> {
        subject.readings += 1;
        if subject.readings > READINGS_BEFORE_INDEX || subject.index.is_some() {
            self.indexed(subject)
        } else {
            Ok(None)
        }
    }

    /// With a memo there is none, since only whole readings are remembered.
    fn indexed<'s>(&mut self, subject: &'s mut Subject) -> Result<Option<&'s Index>, Stop> {
        if self.memo.is_needed() {
            return Ok(None);
        }
        if subject.index.is_none() {
            let index =
                Index::of(&self.scanner, subject.at, subject.level.inside()?.containers_left as usize)?;
            self.memo.charge(index.end - subject.at);
            (subject.end, subject.index) = (Some(index.end), Some(index));
        }
        Ok(subject.index.as_ref().filter(|index| index.is_whole()))
    }

    fn require_all(&mut self, all: &'p All, subject: &mut Subject) -> Result<(), Stop> {
        if let Some(cases) = all.cases(self.plan)
            && let Some(index) = self.indexed(subject)?
            && let Some(at) = self.only_member(index, &cases.key)?
        {
            let tag = self.scanner.string(at).ok().and_then(|text| cases.values.find(&self.scanner, text));
            let guarded = tag.map_or(&[][..], |tag| &cases.guarded[tag]);
            self.memo.unavoidable += all.parts.len() * index.cost();
            let mut parts = cases.unguarded.iter().chain(guarded).map(|part| &all.parts[*part]);
            return parts.try_for_each(|part| self.require(part, subject));
        }
        all.parts.iter().try_for_each(|part| self.require(part, subject))
    }

    fn only_member(&mut self, index: &Index, name: &str) -> Result<Option<usize>, Stop> {
        self.memo.charge_unavoidable(index.key_bytes);
        Ok(index.only(&self.scanner, name)?)
    }

    fn branch(
        &mut self,
        condition: &'p Rule,
        by_outcome: [&'p Rule; 2],
        subject: &mut Subject,
    ) -> Result<(), Stop> {
        let before = self.member_faults;
        let outcome = self.holds(condition, subject)?;
        self.assumed_unique_keys |= !outcome && self.member_faults != before;
        self.require(by_outcome[usize::from(outcome)], subject)
    }

    fn holds(&mut self, rule: &'p Rule, subject: &mut Subject) -> Result<bool, Stop> {
        let required = self.require(rule, subject);
        let indexed = subject.index.as_ref().is_some_and(Index::is_whole)
            && !self.memo.is_needed()
            && matches!(rule, Rule::Object(rule) if rule.minds_only_fields());
        // A reading by the index has been charged already.
        self.recover(required, if indexed { self.fault.reached } else { subject.at })
    }

    /// Turns a fault into `false`.
    fn recover<T>(&mut self, result: Result<T, Stop>, at: usize) -> Result<bool, Stop> {
        match result {
            Ok(_) => Ok(true),
            Err(Stop::Fault) => {
                self.memo.charge(TRIAL_COST + self.fault.reached - at);
                Ok(false)
            }
            Err(stop) => Err(stop),
        }
    }

    fn choose(&mut self, choice: &'p Choice, subject: &mut Subject) -> Result<(), Stop> {
        if let Some(tags) = choice.tags(self.plan)
            && let Some(branch) = self.tagged(tags, subject.at)?
        {
            return self.require(&choice.branches[branch], subject);
        }
        let before = self.member_faults;
        let (mut matches, mut closest) = (0, None::<Fault<'p>>);
        for branch in &choice.branches {
            if self.holds(branch, subject)? {
                matches += 1;
                if !choice.exclusive || matches > 1 {
                    break;
                }
            } else if closest.is_none_or(|closest| self.fault.reached > closest.reached) {
                closest = Some(self.fault);
            }
        }
        self.assumed_unique_keys |= choice.exclusive && self.member_faults != before;
        match (matches, closest) {
            (1, _) => Ok(()),
            (0, Some(closest)) => {
                self.fault = Fault { closest: true, ..closest };
                Err(Stop::Fault)
            }
            _ => {
                let (at, end) = (subject.at, subject.end.unwrap_or(subject.at));
                Err(self.unmet(
                    at,
                    end,
                    Reason::Constraint,
                    "a match for one alternative",
                    "a match for several",
                ))
            }
        }
    }

    /// The only branch that the object can match, if it has the tag.
    fn tagged(&mut self, tags: &'p Tags, object: usize) -> Result<Option<usize>, Stop> {
        // With a memo, trying each branch passes over large members faster than this search would.
        if self.memo.is_needed() {
            return Ok(None);
        }
        let found @ (Next::Entry(reached) | Next::End(reached)) = self.scanner.search(object, &tags.key)?;
        self.memo.charge(reached - object);
        let Next::Entry(at) = found else { return Ok(None) };
        let kind = self.scanner.kind(at)?;
        if kind == Kind::String
            && let Some(index) = tags.values.find(&self.scanner, self.scanner.string(at)?)
        {
            return Ok(Some(tags.branches[index]));
        }
        self.member_faults += 1;
        let found = if kind == Kind::String { "another string" } else { kind.name() };
        Err(self.unmet(at, at, Reason::Constraint, &tags.expected, found))
    }

    fn contains(&mut self, node: NodeId, allowed: Count, start: usize, level: Level) -> Walked {
        let (mut count, inside, before) = (0, level.inside()?, self.member_faults);
        let end = self.scanner.clone().each_item(start, |at| {
            if count < allowed.min || allowed.max < usize::MAX {
                let walked = self.other_value(&self.nodes[node], at, inside);
                if self.recover(walked, at)? {
                    count += 1;
                    return walked;
                }
            }
            self.apply(&Rule::Always, at, inside)
        })?;
        self.assumed_unique_keys |= allowed.max < usize::MAX && self.member_faults != before;
        self.counted(allowed, "items that match `contains`", count, start, end)
    }

    fn unique(&mut self, start: usize, level: Level) -> Walked {
        if let Some(end) = plainly_unique(&self.scanner, start, level.containers_left as usize) {
            return Ok(end);
        }
        match self.decoded(start, level)? {
            (end, Value::Array(items)) if !unique::is_unique(&items) => {
                Err(self.unmet(start, end, Reason::Constraint, "unique items", "two that are equal"))
            }
            (end, _) => Ok(end),
        }
    }

    fn opaque(&mut self, test: &Opaque, expected: &'p str, at: usize, level: Level) -> Walked {
        let (end, value) = self.decoded(at, level)?;
        let holds = match test {
            Opaque::Among(options) => options.iter().any(|option| cmp::equal(&value, option)),
            Opaque::Keywords(validator) => validator.is_valid(&value),
        };
        if holds { Ok(end) } else { Err(self.unmet(at, end, Reason::Constraint, expected, "another value")) }
    }

    fn decoded(&mut self, at: usize, level: Level) -> Result<(usize, Value), Stop> {
        let end = self.scanner.skip_within(at, level.containers_left as usize)?;
        // The text is sound, so only serde_json's own limit on nesting can refuse it.
        Ok((end, serde_json::from_str(&self.scanner.text()[at..end]).map_err(|_| Stop::Undecided)?))
    }
}
