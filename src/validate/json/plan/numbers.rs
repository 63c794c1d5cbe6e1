//! Bounds on numbers, which most numbers can be seen to keep from their length alone.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Rule;
use crate::validate::Reason;
use crate::validate::json::scanner::{Notation, Number};

/// Doubles hold every integer below this one.
const EXACT_INTEGERS: i128 = 1 << 53;
/// The greatest power of ten that a double holds exactly.
const EXACT_POWERS: u32 = 22;

/// Which numbers count as integers, where only those are allowed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Whole {
    NotRequired,
    /// `1.0` does.
    ByValue,
    /// `1.0` does not, as in draft 4.
    AsWritten,
}

#[derive(Debug, Clone, Copy)]
pub struct Bound<'a> {
    pub limit: &'a serde_json::Number,
    pub upper: bool,
    pub exclusive: bool,
}

#[derive(Debug)]
pub struct NumberRule {
    whole: Whole,
    /// The bounds for a number that is written as a 64-bit integer.
    integers: RangeInclusive<i128>,
    /// The bounds for any other, once it is rounded.
    doubles: RangeInclusive<f64>,
    /// How long an integer part may be and need no conversion: from 1 up, from 0 to 1, and below 0 (twice).
    free_digits: [usize; 4],
    /// The most involved notation to which `free_digits` applies.
    free_notation: Notation,
    pub expected: String,
    /// The reason to give for a number outside the bounds.
    out_of_bounds: Reason,
}

impl NumberRule {
    /// The range of a type.
    pub fn of_type(whole: Whole, integers: RangeInclusive<i64>, expected: &str) -> Rule {
        let integers = i128::from(*integers.start())..=i128::from(*integers.end());
        // An integer just below the least long would be rounded up to it.
        let least = round_inward(*integers.start(), false).max((i64::MIN as f64).next_up());
        let doubles = least..=round_inward(*integers.end(), true);
        Self::rule(whole, integers, doubles, expected.into(), Reason::OutOfRange)
    }

    pub fn of_magnitude(limit: f64, expected: &str) -> Rule {
        Self::rule(
            Whole::NotRequired,
            i128::MIN..=i128::MAX,
            -limit..=limit,
            expected.into(),
            Reason::OutOfRange,
        )
    }

    pub fn bounded(whole: Whole, bounds: &[Bound<'_>]) -> Rule {
        if whole == Whole::NotRequired && bounds.is_empty() {
            return Rule::Always;
        }
        let (mut integers, mut doubles) = (i128::MIN..=i128::MAX, f64::MIN..=f64::MAX);
        let mut expected = String::from(if whole == Whole::NotRequired { "a number" } else { "an integer" });
        for (index, bound) in bounds.iter().enumerate() {
            let (integer, double) = bound.nearest_allowed();
            if bound.upper {
                integers = *integers.start()..=integer.min(*integers.end());
                doubles = *doubles.start()..=double.min(*doubles.end());
            } else {
                integers = integer.max(*integers.start())..=*integers.end();
                doubles = double.max(*doubles.start())..=*doubles.end();
            }
            expected +=
                &format!("{} {} {}", if index > 0 { " and" } else { "" }, bound.relation(), bound.limit);
        }
        Self::rule(whole, integers, doubles, expected, Reason::Constraint)
    }

    fn rule(
        whole: Whole,
        integers: RangeInclusive<i128>,
        doubles: RangeInclusive<f64>,
        expected: String,
        out_of_bounds: Reason,
    ) -> Rule {
        let free_notation = if whole == Whole::NotRequired { Notation::Fraction } else { Notation::Integer };
        let mut rule =
            Self { whole, integers, doubles, free_digits: [0; 4], free_notation, expected, out_of_bounds };
        // A fraction can be rounded up to the next integer.
        let greatest = |digits| 10_i128.pow(digits) - i128::from(whole != Whole::NotRequired);
        let positive = (1..=EXACT_POWERS).take_while(|digits| rule.covers(1, greatest(*digits))).count();
        let negative = (1..=EXACT_POWERS).take_while(|digits| rule.covers(-greatest(*digits), 0)).count();
        rule.free_digits = [positive, rule.covers(0, greatest(0)).into(), negative, negative];
        Rule::Number(Arc::new(rule))
    }

    pub fn is_whole(&self) -> bool {
        self.whole != Whole::NotRequired
    }

    #[inline(always)]
    pub fn plainly_allows(&self, number: &Number<'_>) -> bool {
        let free_digits = self.free_digits[usize::from(number.negative) << 1 | usize::from(number.below_one)];
        (number.digits <= free_digits) & (number.notation <= self.free_notation)
    }

    /// On failure, gives the reason and what was found.
    pub fn check(&self, number: &Number<'_>) -> Result<(), (Reason, &'static str)> {
        let within = match (number.notation, number.integer_part()) {
            (Notation::Integer, Some(integer)) if integer >= i64::MIN.into() => {
                self.integers.contains(&integer)
            }
            (Notation::Fraction, Some(part))
                if !self.is_whole() && self.covers_beyond(part, number.negative) =>
            {
                true
            }
            (Notation::Fraction | Notation::Exponent, _) if self.whole == Whole::AsWritten => {
                return Err((Reason::WrongType, "a number with a point or an exponent"));
            }
            _ => {
                let double = number.as_f64();
                if self.is_whole() && double.is_finite() && double.fract() != 0.0 {
                    return Err((Reason::WrongType, "a fraction"));
                }
                self.doubles.contains(&double)
            }
        };
        if within { Ok(()) } else { Err((self.out_of_bounds, "a number out of range")) }
    }

    /// Whether every fraction with this integer part is allowed.
    fn covers_beyond(&self, part: i128, negative: bool) -> bool {
        let ends = [part, if negative { part - 1 } else { part + 1 }];
        part.abs() < EXACT_INTEGERS && ends.iter().all(|end| self.doubles.contains(&(*end as i64 as f64)))
    }

    fn covers(&self, least: i128, greatest: i128) -> bool {
        [least, greatest]
            .iter()
            .all(|end| self.integers.contains(end) && self.doubles.contains(&(*end as f64)))
    }
}

impl Bound<'_> {
    /// The integer and the double that come closest to the limit while keeping it.
    fn nearest_allowed(&self) -> (i128, f64) {
        let exact = self.limit.as_i128();
        let rounded = self.limit.as_f64().unwrap_or(f64::NAN);
        let on_an_integer = exact.is_some() || rounded.fract() == 0.0;
        let integer = exact.unwrap_or(if self.upper { rounded.floor() } else { rounded.ceil() } as i128);
        let inward = if self.upper { -1 } else { 1 };
        let integer = if self.exclusive && on_an_integer { integer.saturating_add(inward) } else { integer };
        let double = exact.map_or(rounded, |exact| round_inward(exact, self.upper));
        let on_a_double = exact.is_none_or(|exact| double as i128 == exact);
        (integer, if self.exclusive && on_a_double { step_inward(double, self.upper) } else { double })
    }

    fn relation(&self) -> &'static str {
        match (self.upper, self.exclusive) {
            (false, false) => "no less than",
            (false, true) => "greater than",
            (true, false) => "no greater than",
            (true, true) => "less than",
        }
    }
}

/// The double nearest to a bound that does not lie outside it.
fn round_inward(limit: i128, upper: bool) -> f64 {
    let rounded = limit as f64;
    let outside = if upper { rounded as i128 > limit } else { (rounded as i128) < limit };
    if outside { step_inward(rounded, upper) } else { rounded }
}

fn step_inward(limit: f64, upper: bool) -> f64 {
    if upper { limit.next_down() } else { limit.next_up() }
}
