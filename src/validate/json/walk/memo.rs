//! Remembers results once a walk has read its text several times over, so that nested choices cannot
//! multiply. An ordinary message never gets that far, and allocates nothing.

use foldhash::HashMap;

use super::{Fault, Level, Stop, Walked, Walker};
use crate::validate::json::plan::{Field, Rule};

/// A result that cost less, in bytes read, is found again rather than kept.
const WORTH_KEEPING: usize = 256;
const MAX_RESULTS: usize = 1 << 18;

pub(super) struct Memo<'p> {
    /// Bytes read for a second time.
    pub spent: usize,
    /// What the jsonschema crate would spend too, for all that it indexes the whole text.
    pub unavoidable: usize,
    allowance: usize,
    /// The part of all reading that kept results cover.
    covered: usize,
    /// By a rule's identity and a position.
    results: Option<Box<Results<'p>>>,
}

type Results<'p> = HashMap<(usize, usize), Result<usize, Fault<'p>>>;

impl<'p> Memo<'p> {
    #[inline(always)]
    pub fn new(length: usize) -> Self {
        Self { spent: 0, unavoidable: 0, allowance: 4 * length + 4096, covered: 0, results: None }
    }

    #[inline(always)]
    pub fn is_needed(&self) -> bool {
        self.spent > self.allowance
    }

    #[inline(always)]
    pub fn charge(&mut self, bytes: usize) {
        self.spent += bytes;
    }

    #[inline(always)]
    pub fn charge_unavoidable(&mut self, bytes: usize) {
        self.spent += bytes;
        self.unavoidable += bytes;
    }

    fn get(&self, key: (usize, usize)) -> Option<Result<usize, Fault<'p>>> {
        self.results.as_ref()?.get(&key).copied()
    }

    fn keep(&mut self, key: (usize, usize), result: Result<usize, Fault<'p>>) -> Result<(), Stop> {
        let results = self.results.get_or_insert_default();
        results.insert(key, result);
        if results.len() > MAX_RESULTS { Err(Stop::OverBudget) } else { Ok(()) }
    }
}

impl<'p> Walker<'p, '_> {
    #[inline(never)]
    pub(super) fn apply_once(&mut self, rule: &'p Rule, at: usize, level: Level) -> Walked {
        let key = (rule.identity(), at);
        let (spent, covered) = (self.memo.spent, self.memo.covered);
        let known = self.memo.get(key);
        let result = match known {
            Some(result) => result,
            None => match self.dispatch(rule, at, level) {
                Ok(end) => Ok(end),
                Err(Stop::Fault) => Err(self.fault),
                stopped => return stopped,
            },
        };
        let cost = result.unwrap_or_else(|fault| fault.reached) - at + (self.memo.spent - spent);
        if known.is_some() || cost >= WORTH_KEEPING + (self.memo.covered - covered) {
            self.memo.covered = covered + cost;
            self.memo.keep(key, result)?;
        }
        result.map_err(|fault| {
            self.member_faults += 1;
            self.fault = fault;
            Stop::Fault
        })
    }

    /// Passes over a value: at once, or else so that the ends of its large parts are remembered.
    pub(super) fn skip(&mut self, at: usize, level: Level) -> Walked {
        if !self.memo.is_needed() || !matches!(self.scanner.byte(at), b'{' | b'[') {
            return Ok(self.scanner.skip_within(at, level.containers_left as usize)?);
        }
        let (scanner, level) = (self.scanner.clone(), level.inside()?);
        let mut pass = |at| self.apply(&Rule::Always, at, level);
        if scanner.byte(at) == b'{' {
            scanner.each_member(at, |_, value| pass(value))
        } else {
            scanner.each_item(at, pass)
        }
    }

    /// Whether the object has a member under the field's own name.
    pub(super) fn has_member(&mut self, object: usize, field: &Field) -> Result<bool, Stop> {
        let key = (std::ptr::from_ref(&field.name).addr(), object);
        if self.memo.get(key).is_some() {
            return Ok(true);
        }
        let Some(at) = self.scanner.find(object, &field.name)? else { return Ok(false) };
        if at - object >= WORTH_KEEPING {
            self.memo.keep(key, Ok(at))?;
        }
        Ok(true)
    }
}
