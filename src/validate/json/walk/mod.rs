//! Applies a [`Plan`] to JSON text in one pass, reading a value again only where a rule needs it.
//!
//! Each occurrence of a repeated key is checked. Nothing is explained here: a failure leaves a [`Fault`].

mod index;
mod logic;
mod memo;
mod objects;
mod unique;

use std::cell::Cell;

use memo::Memo;

use super::plan::{
    ArrayRule, Check, Count, Node, NodeId, NumberRule, OverBudget, Pattern, Plan, Rule, StringRule,
};
use super::scanner::{Flaw, Kind, Next, Number, Scanner, Text, starts_boolean};
use crate::validate::{MAX_DEPTH, Reason};

/// One walk in this many corrects the plan's guesses at the order of keys: threads share those.
const LEARNING_INTERVAL: u32 = 61;

/// A value's end.
type Walked = Result<usize, Stop>;

/// As wide as a position, so that a [`Walked`] is returned in registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub enum Stop {
    /// A rule does not hold. Only this one lets another branch be tried.
    Fault,
    /// The text is not JSON.
    Flaw,
    Undecided,
    OutOfStack,
    /// The message has used up its share of backtracking.
    OverBudget,
}

#[derive(Debug, Clone, Copy)]
pub struct Fault<'p> {
    /// The position of the value or the key at fault.
    pub at: usize,
    /// How far the walk had come.
    pub reached: usize,
    pub cause: Cause<'p>,
    /// Every branch of a choice failed, and this one came furthest.
    pub closest: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Cause<'p> {
    /// What was expected, and what was found.
    Unmet(Reason, &'p str, &'static str),
    /// The range, what is counted, and how many were found.
    Miscounted(Count, &'static str, usize),
    Missing(&'p str, &'p Node),
    Undeclared,
}

/// How far down the walk is, in containers of the document and in rules on the stack.
#[derive(Debug, Clone, Copy)]
struct Level {
    containers_left: u32,
    rules_left: u32,
}

pub struct Walker<'p, 'a> {
    plan: &'p Plan,
    nodes: &'p [Node],
    scanner: Scanner<'a>,
    learning: bool,
    backtracking_left: usize,
    memo: Memo<'p>,
    /// Counts the failures that a later member with the same key would void.
    member_faults: usize,
    /// The walk went on from such a failure, or counted members: its success holds if no key is repeated.
    pub assumed_unique_keys: bool,
    pub fault: Fault<'p>,
}

impl From<Flaw> for Stop {
    fn from(_: Flaw) -> Self {
        Self::Flaw
    }
}

impl From<OverBudget> for Stop {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}

impl Level {
    #[inline(always)]
    fn inside(self) -> Result<Self, Stop> {
        Ok(Self { containers_left: self.containers_left.checked_sub(1).ok_or(Stop::Flaw)?, ..self })
    }

    #[inline(always)]
    fn below(self) -> Result<Self, Stop> {
        Ok(Self { rules_left: self.rules_left.checked_sub(1).ok_or(Stop::OutOfStack)?, ..self })
    }
}

impl<'p, 'a> Walker<'p, 'a> {
    #[inline(always)]
    pub fn new(plan: &'p Plan, scanner: Scanner<'a>) -> Self {
        let length = scanner.text().len();
        thread_local!(static WALKS: Cell<u32> = const { Cell::new(0) });
        let learning = WALKS.get() == 0;
        WALKS.set(if learning { LEARNING_INTERVAL } else { WALKS.get() } - 1);
        Self {
            plan,
            nodes: &plan.nodes,
            scanner,
            learning,
            backtracking_left: Pattern::budget(length),
            memo: Memo::new(length),
            member_faults: 0,
            assumed_unique_keys: false,
            fault: Fault { at: 0, reached: 0, cause: Cause::Undeclared, closest: false },
        }
    }

    /// Walks the whole text, with no more than `steps` rules on the stack.
    #[inline(always)]
    pub fn run(&mut self, steps: usize) -> Result<(), Stop> {
        let level = Level { containers_left: MAX_DEPTH as u32, rules_left: steps as u32 };
        let end = self.value(self.plan.root, self.scanner.start(), level)?;
        let length = self.scanner.text().len();
        if end == length || self.scanner.space(end) == length { Ok(()) } else { Err(Stop::Flaw) }
    }

    /// How many bytes were read more than once, beyond what the jsonschema crate would read.
    #[inline]
    pub fn reread(&self) -> usize {
        self.memo.spent.saturating_sub(self.memo.unavoidable)
    }

    /// Whether a repeated key could change the verdict of a walk that ended in a fault.
    pub fn fault_assumed_unique_keys(&self) -> bool {
        self.member_faults > 0 || self.assumed_unique_keys
    }

    /// The commonest rules are applied here, inside the loops over members and items.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, node: NodeId, at: usize, level: Level) -> Walked {
        let node = &self.nodes[node];
        let byte = self.scanner.byte(at);
        if starts_boolean(byte) && node.allows_booleans() {
            return Ok(self.scanner.boolean(at)?);
        }
        match byte {
            b'"' => match node.rule(Kind::String) {
                Rule::Always => return Ok(self.scanner.string(at)?.end),
                Rule::String(rule) => return self.string(rule, at),
                _ => {}
            },
            // A minus may also start `-Infinity`.
            b'-' | b'0'..=b'9' if self.scanner.byte(at + 1) != b'I' => match node.rule(Kind::Number) {
                Rule::Always => return Ok(self.scanner.number(at)?.end),
                Rule::Number(rule) => return self.number(rule, at),
                _ => {}
            },
            b'{' if let rule @ Rule::Object(_) = node.rule(Kind::Object) => {
                return self.apply(rule, at, level);
            }
            b'[' if let rule @ Rule::Array(_) = node.rule(Kind::Array) => return self.apply(rule, at, level),
            b'n' if let Rule::Always = node.rule(Kind::Null) => return Ok(self.scanner.word(at, b"null")?),
            _ => {}
        }
        self.other_value(node, at, level)
    }

    #[inline(never)]
    fn other_value(&mut self, node: &'p Node, at: usize, level: Level) -> Walked {
        let kind = self.scanner.kind(at)?;
        match node.rule(kind) {
            Rule::Never => Err(self.unmet(at, at, Reason::WrongType, &node.expected, kind.name())),
            rule => self.apply(rule, at, level),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply(&mut self, rule: &'p Rule, at: usize, level: Level) -> Walked {
        let level = level.below()?;
        if self.memo.is_needed() { self.apply_once(rule, at, level) } else { self.dispatch(rule, at, level) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn dispatch(&mut self, rule: &'p Rule, at: usize, level: Level) -> Walked {
        match rule {
            Rule::Object(rule) => self.object(rule, at, level.inside()?),
            Rule::Array(rule) => self.array(rule, at, level.inside()?),
            Rule::Logic(logic) => self.logic(logic, at, level),
            _ => self.leaf(rule, at, level),
        }
    }

    #[inline(never)]
    fn leaf(&mut self, rule: &'p Rule, at: usize, level: Level) -> Walked {
        match rule {
            Rule::String(rule) => self.string(rule, at),
            Rule::Number(rule) => self.number(rule, at),
            Rule::Always => self.skip(at, level),
            _ => Err(self.unmet(
                at,
                at,
                Reason::Constraint,
                "a value that the schema does not rule out",
                "one that it does",
            )),
        }
    }

    #[inline(never)]
    fn array(&mut self, rule: &'p ArrayRule, start: usize, level: Level) -> Walked {
        let mut count = 0;
        let mut next = self.scanner.first(start, b']');
        let end = loop {
            match next {
                Next::End(end) => break end,
                Next::Entry(at) => {
                    let end = self.value(*rule.prefix.get(count).unwrap_or(&rule.rest), at, level)?;
                    next = self.scanner.after(end, b']')?;
                    count += 1;
                }
            }
        };
        self.counted(rule.count, "items", count, start, end)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn number(&mut self, rule: &'p NumberRule, at: usize) -> Walked {
        let number = self.scanner.number(at)?;
        if rule.plainly_allows(&number) { Ok(number.end) } else { self.converted(rule, at, &number) }
    }

    #[inline(never)]
    fn converted(&mut self, rule: &'p NumberRule, at: usize, number: &Number<'_>) -> Walked {
        let checked = rule.check(number).map(|()| number.end);
        checked.map_err(|(reason, found)| self.unmet(at, number.end, reason, &rule.expected, found))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self, rule: &'p StringRule, at: usize) -> Walked {
        let text = self.scanner.string(at)?;
        if !rule.allows_length(&self.scanner, text) {
            return Err(self.fail(
                at,
                text.end,
                Cause::Miscounted(rule.length, "characters", text.char_count()),
            ));
        }
        if rule.checks.is_empty() { Ok(text.end) } else { self.content(rule, text) }
    }

    #[inline(never)]
    fn content(&mut self, rule: &'p StringRule, text: Text<'_>) -> Walked {
        for (check, expected) in &rule.checks {
            let (holds, reason) = match check {
                Check::Among(names, reason) => (names.find(&self.scanner, text).is_some(), *reason),
                Check::Pattern(pattern) => (self.matches(pattern, text)?, Reason::Constraint),
                Check::Format(is_valid) => (text.with_decoded(is_valid), Reason::Constraint),
            };
            if !holds {
                let found = if reason == Reason::WrongType { "a string" } else { "another string" };
                return Err(self.unmet(text.start, text.end, reason, expected, found));
            }
        }
        Ok(text.end)
    }

    #[inline]
    fn matches(&mut self, pattern: &Pattern, text: Text<'_>) -> Result<bool, OverBudget> {
        text.with_decoded(|text| pattern.is_match(text, &mut self.backtracking_left))
    }

    #[inline(always)]
    fn counted(
        &mut self,
        allowed: Count,
        things: &'static str,
        count: usize,
        start: usize,
        end: usize,
    ) -> Walked {
        if allowed.allows(count) {
            Ok(end)
        } else {
            Err(self.fail(start, end, Cause::Miscounted(allowed, things, count)))
        }
    }

    #[cold]
    fn unmet(
        &mut self,
        at: usize,
        reached: usize,
        reason: Reason,
        expected: &'p str,
        found: &'static str,
    ) -> Stop {
        self.fail(at, reached, Cause::Unmet(reason, expected, found))
    }

    #[cold]
    fn fail(&mut self, at: usize, reached: usize, cause: Cause<'p>) -> Stop {
        self.fault = Fault { at, reached, cause, closest: false };
        Stop::Fault
    }
}
