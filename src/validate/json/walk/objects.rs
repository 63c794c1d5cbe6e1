//! The members of an object.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::{SmallVec, smallvec};

use super::index::Index;
use super::{Cause, Level, Stop, Walked, Walker};
use crate::validate::json::plan::{ANYTHING, Count, Field, NOTHING, ObjectRule, Rule};
use crate::validate::json::scanner::{Next, Text};

/// A set of the places of required fields.
trait Seen {
    fn with_places(places: usize) -> Self;
    fn add(&mut self, place: usize);
    /// The first place that is not in the set.
    fn first_absent(&self) -> usize;
}

impl Seen for u64 {
    fn with_places(_: usize) -> Self {
        0
    }

    #[inline(always)]
    fn add(&mut self, place: usize) {
        *self |= 1 << (place % 64);
    }

    #[inline(always)]
    fn first_absent(&self) -> usize {
        self.trailing_ones() as usize
    }
}

type ManySeen = SmallVec<[u64; 32]>;

impl Seen for ManySeen {
    fn with_places(places: usize) -> Self {
        smallvec![0; places / 64 + 1]
    }

    #[inline(always)]
    fn add(&mut self, place: usize) {
        self[place / 64].add(place);
    }

    fn first_absent(&self) -> usize {
        let full = self.iter().take_while(|word| **word == u64::MAX).count();
        full * 64 + self.get(full).map_or(0, Seen::first_absent)
    }
}

impl<'p, 'a> Walker<'p, 'a> {
    #[inline(always)]
    pub(super) fn object(&mut self, rule: &'p ObjectRule, start: usize, level: Level) -> Walked {
        if rule.required < 64 {
            self.members::<u64>(rule, start, level)
        } else {
            self.members::<ManySeen>(rule, start, level)
        }
    }

    #[inline(never)]
    fn members<S: Seen>(&mut self, rule: &'p ObjectRule, start: usize, level: Level) -> Walked {
        let (mut seen, mut count, mut guess) = (S::with_places(rule.required), 0, &rule.first);
        let mut next = self.scanner.first(start, b'}');
        let end = loop {
            let at = match next {
                Next::End(end) => break end,
                Next::Entry(at) => at,
            };
            let walked = match self.opened(rule, guess, at) {
                Some(field) => {
                    seen.add(field.place);
                    guess = &field.next;
                    self.value(field.node, self.scanner.space(at + field.opening_len), level)
                }
                None => {
                    let mut found = None;
                    let walked = self.other_member(rule, guess, [start, at], level, &mut found);
                    if let Some(field) = found {
                        seen.add(field.place);
                        guess = &field.next;
                    }
                    walked
                }
            };
            next = self.scanner.after(walked.inspect_err(|_| self.member_faults += 1)?, b'}')?;
            count += 1;
        };
        if seen.first_absent() < rule.required {
            return Err(self.missing(rule, seen.first_absent(), start, end));
        }
        if rule.count == Count::ANY { Ok(end) } else { self.member_count(rule.count, count, start, end) }
    }

    /// For a rule that [minds only its fields](ObjectRule::minds_only_fields).
    pub(super) fn indexed_members(
        &mut self,
        rule: &'p ObjectRule,
        index: &Index,
        start: usize,
        level: Level,
    ) -> Result<(), Stop> {
        let mut seen = u64::with_places(rule.required);
        self.memo.charge_unavoidable(index.cost());
        for at in index.keys(rule.key_bits) {
            let key = self.scanner.string(at)?;
            let value = self.scanner.colon(key.end)?;
            let Some(field) = self.named(rule, key).map(|index| &rule.fields[index]) else {
                self.memo.charge_unavoidable(value - at);
                continue;
            };
            seen.add(field.place);
            let end = self.value(field.node, value, level).inspect_err(|_| self.member_faults += 1);
            self.memo.charge_unavoidable(end.unwrap_or(self.fault.reached).saturating_sub(at));
            end?;
        }
        if seen.first_absent() < rule.required {
            return Err(self.missing(rule, seen.first_absent(), start, index.end));
        }
        Ok(())
    }

    /// The field whose key and colon stand at `at`, if a guess or a hint finds it.
    #[inline(always)]
    fn opened(&self, rule: &'p ObjectRule, guess: &AtomicUsize, at: usize) -> Option<&'p Field> {
        let window = self.scanner.window(at);
        let opened = |index: usize| rule.fields.get(index).filter(|field| field.opens(window));
        if let Some(field) = opened(guess.load(Relaxed)) {
            return Some(field);
        }
        let hint = rule.hints.get(window);
        let field = opened(hint)?;
        self.learn(guess, hint);
        Some(field)
    }

    /// Sets `found` to the field that the member stands for, if any.
    #[inline(never)]
    fn other_member(
        &mut self,
        rule: &'p ObjectRule,
        guess: &AtomicUsize,
        [object, at]: [usize; 2],
        level: Level,
        found: &mut Option<&'p Field>,
    ) -> Walked {
        let key = self.scanner.string(at)?;
        let value = self.scanner.colon(key.end)?;
        let node = if let Some(index) = self.named(rule, key) {
            self.learn(guess, index);
            found.insert(&rule.fields[index]).node
        } else if rule.is_map() {
            rule.others
        } else if let Some(field) = self.renamed(rule, key) {
            *found = Some(field);
            return self.stand_in(field, object, value, level);
        } else {
            return self.undeclared(rule, key, value, level);
        };
        self.value(node, value, level)
    }

    #[inline(always)]
    fn named(&self, rule: &ObjectRule, key: Text<'_>) -> Option<usize> {
        if rule.fields.is_empty() { None } else { rule.names.find(&self.scanner, key) }
    }

    #[inline(always)]
    fn learn(&self, guess: &AtomicUsize, field: usize) {
        if self.learning {
            learn(guess, field);
        }
    }

    #[inline]
    fn renamed(&self, rule: &'p ObjectRule, key: Text<'_>) -> Option<&'p Field> {
        let (names, fields) = rule.other_names.as_ref()?;
        Some(&rule.fields[fields[names.find_lowercase(&self.scanner, key)?]])
    }

    /// A member under another of a field's names is that field, unless the field is there too.
    #[inline(never)]
    fn stand_in(&mut self, field: &'p Field, object: usize, at: usize, level: Level) -> Walked {
        let walked = self.other_value(&self.nodes[field.node], at, level);
        if walked != Err(Stop::Fault) {
            return walked;
        }
        self.memo.charge(self.fault.reached - at);
        if self.has_member(object, field)? { self.apply(&Rule::Always, at, level) } else { walked }
    }

    #[inline(never)]
    fn undeclared(&mut self, rule: &'p ObjectRule, key: Text<'_>, at: usize, level: Level) -> Walked {
        if rule.keys != ANYTHING {
            self.other_value(&self.nodes[rule.keys], key.start, level)?;
        }
        let mut end = None;
        for (pattern, node) in &rule.patterns {
            if self.matches(pattern, key)? {
                self.memo.charge(end.map_or(0, |end| end - at));
                end = Some(self.other_value(&self.nodes[*node], at, level)?);
            }
        }
        match end {
            Some(end) => Ok(end),
            None if rule.others == NOTHING => Err(self.fail(key.start, key.end, Cause::Undeclared)),
            None => self.other_value(&self.nodes[rule.others], at, level),
        }
    }

    fn member_count(&mut self, allowed: Count, count: usize, start: usize, end: usize) -> Walked {
        self.assumed_unique_keys |= allowed.min > 1;
        self.member_faults += usize::from(count > allowed.max);
        self.counted(allowed, "members", count, start, end)
    }

    #[cold]
    fn missing(&mut self, rule: &'p ObjectRule, place: usize, start: usize, end: usize) -> Stop {
        let field = rule.fields.iter().find(|field| field.place == place).unwrap_or(&rule.fields[0]);
        self.fail(start, end, Cause::Missing(&field.name, &self.nodes[field.node]))
    }
}

/// A guess is used only once it has been right four times running, since a wrong one costs more than none.
/// Until then its top two bits count the times to go, which puts it out of range.
#[cold]
fn learn(guess: &AtomicUsize, field: usize) {
    const DOUBT: usize = 1 << (usize::BITS - 2);
    let before = guess.load(Relaxed);
    if before != field {
        guess.store(if before % DOUBT == field { before - DOUBT } else { field + 3 * DOUBT }, Relaxed);
    }
}
