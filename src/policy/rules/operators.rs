//! The operators that stand in for CEL's own, and the environment that holds them.
//!
//! They differ where messages need it: numbers of different types mix, an enum equals its name from either
//! side, null counts as absent, and a pattern is compiled only once.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use cel::common::ast::operators as cel_name;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelNull, CelOptional, CelString, CelUInt, DYN_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions, extensions};

use super::value::{Pattern, Presence, Record, Symbol, is_null};

/// A loop within a loop over a large message would otherwise hold a core for minutes.
pub const MAX_ITERATIONS: u64 = 1_000_000;

pub static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("the functions have distinct names")));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    /// `has(left.right)`.
    Has,
    /// `left.right`, or null if that is unset.
    Peek,
    /// `left.?right`.
    Optional,
    /// With a [`Pattern`] on the right.
    Matches,
}

/// Each operator, with the name that it is declared under and that of the one that it replaces.
const OPERATORS: [(Operator, &str, Option<&str>); 16] = [
    (Operator::Equal, "#==", Some(cel_name::EQUALS)),
    (Operator::NotEqual, "#!=", Some(cel_name::NOT_EQUALS)),
    (Operator::Less, "#<", Some(cel_name::LESS)),
    (Operator::AtMost, "#<=", Some(cel_name::LESS_EQUALS)),
    (Operator::Greater, "#>", Some(cel_name::GREATER)),
    (Operator::AtLeast, "#>=", Some(cel_name::GREATER_EQUALS)),
    (Operator::In, "#in", Some(cel_name::IN)),
    (Operator::Add, "#+", Some(cel_name::ADD)),
    (Operator::Subtract, "#-", Some(cel_name::SUBSTRACT)),
    (Operator::Multiply, "#*", Some(cel_name::MULTIPLY)),
    (Operator::Divide, "#/", Some(cel_name::DIVIDE)),
    (Operator::Remainder, "#%", Some(cel_name::MODULO)),
    (Operator::Has, "#has", None),
    (Operator::Peek, "#select", None),
    (Operator::Optional, "#?", Some(cel_name::OPT_SELECT)),
    (Operator::Matches, "#matches", None),
];

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

impl Operator {
    pub fn name(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        let mut candidates = OPERATORS.iter().take_while(|_| name.starts_with('#'));
        candidates.find(|(_, own, _)| *own == name).map(|(operator, ..)| *operator)
    }

    pub fn replacing(name: &str) -> Option<Self> {
        OPERATORS.iter().find(|(.., replaced)| *replaced == Some(name)).map(|(operator, ..)| *operator)
    }

    pub fn apply_to<'b, 'v>(self, left: &CowVal<'b, 'v>, right: &(dyn Val + 'v)) -> Outcome<'b, 'v> {
        match left {
            CowVal::Borrowed(left) => self.apply(*left, right),
            CowVal::Owned(left) => Ok(CowVal::Owned(self.apply(&**left, right)?.into_owned())),
        }
    }

    fn apply<'b, 'v>(self, left: &'b (dyn Val + 'v), right: &(dyn Val + 'v)) -> Outcome<'b, 'v> {
        let holds = match self {
            Self::Equal => Some(are_equal(left, right)),
            Self::NotEqual => Some(!are_equal(left, right)),
            Self::Less => is_ordered(left, right, Ordering::is_lt),
            Self::AtMost => is_ordered(left, right, Ordering::is_le),
            Self::Greater => is_ordered(left, right, Ordering::is_gt),
            Self::AtLeast => is_ordered(left, right, Ordering::is_ge),
            Self::In => match right.downcast_ref::<CelList>() {
                Some(list) => Some(list.inner().iter().any(|item| are_equal(left, item.as_ref()))),
                None => right.as_container().and_then(|map| map.contains(left).ok()),
            },
            Self::Matches => (left.downcast_ref::<CelString>().zip(right.downcast_ref::<Pattern>()))
                .map(|(text, pattern)| pattern.0.is_match(text)),
            Self::Has | Self::Peek | Self::Optional => return self.select(left, right),
            _ => return self.calculate(left, right).map(CowVal::Owned),
        };
        holds.map(truth).ok_or_else(|| self.inapplicable(left, right))
    }

    fn select<'b, 'v>(self, holder: &'b (dyn Val + 'v), name: &dyn Val) -> Outcome<'b, 'v> {
        let holder = holder.downcast_ref::<CelOptional>().map_or(Some(holder), CelOptional::option);
        let field = match holder.filter(|holder| !is_null(*holder)) {
            None => None,
            Some(holder) => {
                let fields = holder.as_indexer().ok_or_else(|| self.inapplicable(holder, name))?;
                match Record::presence(holder, name).unwrap_or(Presence::Set) {
                    Presence::Unset => None,
                    Presence::Implicit if self != Self::Peek => None,
                    _ => fields.get(name).ok().filter(|field| !is_null(&**field)),
                }
            }
        };
        Ok(match self {
            Self::Has => truth(field.is_some()),
            Self::Peek => field.unwrap_or(CowVal::Borrowed(&CelNull)),
            _ => CowVal::owned(CelOptional::from(field.map(CowVal::into_owned))),
        })
    }

    fn calculate<'v>(
        self,
        left: &(dyn Val + 'v),
        right: &(dyn Val + 'v),
    ) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        let is_double = |value: &dyn Val| value.downcast_ref::<CelDouble>().is_some();
        if is_double(left) || is_double(right) {
            let (one, other) =
                as_double(left).zip(as_double(right)).ok_or_else(|| self.inapplicable(left, right))?;
            return match self {
                Self::Remainder => Ok(Box::new(CelDouble::from(one % other))),
                _ => self.calculate_alike(&CelDouble::from(one), &CelDouble::from(other)),
            };
        }
        match as_int(left).zip(as_int(right)).filter(|_| left.get_type().kind() != right.get_type().kind()) {
            Some((one, other)) => self.calculate_alike(&CelInt::from(one), &CelInt::from(other)),
            None => self.calculate_alike(left, right),
        }
    }

    fn calculate_alike<'v>(
        self,
        left: &(dyn Val + 'v),
        right: &(dyn Val + 'v),
    ) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        let result = match self {
            Self::Add => left.as_adder().map(|left| left.add(right)),
            Self::Subtract => left.as_subtractor().map(|left| left.sub(right)),
            Self::Multiply => left.as_multiplier().map(|left| left.mul(right)),
            Self::Divide => left.as_divider().map(|left| left.div(right)),
            _ => left.as_modder().map(|left| left.modulo(right)),
        };
        match result {
            None | Some(Err(ExecutionError::UnsupportedBinaryOperator(..))) => {
                Err(self.inapplicable(left, right))
            }
            Some(result) => result.map(CowVal::into_owned),
        }
    }

    #[cold]
    fn inapplicable(self, left: &dyn Val, right: &dyn Val) -> ExecutionError {
        let types = [left, right].map(|value| value.get_type().name().to_owned());
        ExecutionError::no_such_overload(&self.name()[1..], types.into())
    }
}

pub fn truth<'b, 'v>(holds: bool) -> CowVal<'b, 'v> {
    CowVal::Borrowed(if holds { &CelBool::TRUE } else { &CelBool::FALSE })
}

/// CEL's own values do not know ours.
fn are_equal(left: &dyn Val, right: &dyn Val) -> bool {
    left.equals(right) || right.equals(left)
}

fn is_ordered(left: &dyn Val, right: &dyn Val, test: fn(Ordering) -> bool) -> Option<bool> {
    match numeric(left).as_comparer()?.compare(numeric(right)) {
        Ok(order) => Some(test(order)),
        // Numbers fail to compare only when one is NaN.
        Err(_) => as_double(left).and(as_double(right)).map(|_| false),
    }
}

fn numeric<'b, 'v>(value: &'b (dyn Val + 'v)) -> &'b (dyn Val + 'v) {
    value.downcast_ref::<Symbol>().map_or(value, |symbol| &symbol.number)
}

fn as_int(value: &dyn Val) -> Option<i64> {
    let signed = numeric(value).downcast_ref::<CelInt>().map(|int| *int.inner());
    signed.or_else(|| (*value.downcast_ref::<CelUInt>()?.inner()).try_into().ok())
}

fn as_double(value: &dyn Val) -> Option<f64> {
    (value.downcast_ref::<CelDouble>().map(|double| *double.inner()))
        .or_else(|| as_int(value).map(|int| int as f64))
        .or_else(|| Some(*value.downcast_ref::<CelUInt>()?.inner() as f64))
}

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    let libraries = [
        extensions::strings,
        extensions::lists,
        extensions::sets,
        extensions::math,
        extensions::encoders,
        extensions::network,
        extensions::bindings,
        extensions::two_var_comprehensions,
    ];
    libraries.into_iter().try_for_each(|library| env.add_extension(library))?;
    for (operator, name, _) in OPERATORS {
        env.add_overload_with(name, name, vec![DYN_TYPE, DYN_TYPE], move |args| {
            operator.apply_to(&args[0], &*args[1])
        })?;
    }
    cel::add_overload!(env, fn symbol_number: (Symbol) -> CelInt, name = "int")?;
    cel::add_overload!(env, fn symbol_name: (Symbol) -> CelString, name = "string")?;
    Ok(env)
}

fn symbol_number(symbol: &Symbol) -> CelInt {
    symbol.number
}

fn symbol_name(symbol: &Symbol) -> CelString<'static> {
    symbol.name.as_deref().map_or_else(|| symbol.number.inner().to_string(), str::to_owned).into()
}
