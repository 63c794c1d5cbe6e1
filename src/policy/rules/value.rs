//! A message's values, as CEL sees them.

use std::any::Any;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::traits::{self, Comparer, Container, Indexer, Iterable, Sizer};
use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelDuration, CelInt, CelMapKey, CelNull, CelString, CelTimestamp, MAP_TYPE,
    Type,
};
use cel::common::value::{CowVal, StaticVal, Val};
use chrono::{DateTime, TimeDelta};

pub type Value<'a> = Box<dyn Val + 'a>;

pub type Entries<'a> = HashMap<CelMapKey<'a>, Value<'a>>;

// In nanoseconds.
pub const MILLISECOND: i128 = 1_000_000;
pub const SECOND: i128 = 1000 * MILLISECOND;
pub const DAY: i128 = 86_400 * SECOND;

pub fn null<'a>() -> Value<'a> {
    Box::new(CelNull)
}

pub fn boolean<'a>(value: bool) -> Value<'a> {
    Box::new(CelBool::from(value))
}

pub fn int<'a>(value: impl Into<i64>) -> Value<'a> {
    Box::new(CelInt::from(value.into()))
}

pub fn double<'a>(value: f64) -> Value<'a> {
    Box::new(CelDouble::from(value))
}

/// Widened by its decimal digits, so that a float written as 0.1 equals a rule's `0.1`.
pub fn float<'a>(value: f32) -> Value<'a> {
    double(value.to_string().parse().unwrap_or(value.into()))
}

pub fn string<'a>(text: impl Into<CelString<'a>>) -> Value<'a> {
    Box::new(text.into())
}

pub fn text(utf8: &[u8]) -> Value<'_> {
    string(String::from_utf8_lossy(utf8))
}

pub fn bytes<'a>(bytes: impl Into<CelBytes<'a>>) -> Value<'a> {
    Box::new(bytes.into())
}

/// Held to CEL's years 1 to 9999, so that a huge number that stands for "never" still compares as late.
pub fn timestamp<'a>(nanos: i128) -> Value<'a> {
    let seconds = nanos.div_euclid(SECOND).clamp(-62_135_596_800, 253_402_300_799);
    let time = DateTime::from_timestamp(seconds as i64, nanos.rem_euclid(SECOND) as u32);
    Box::new(CelTimestamp::from(time.unwrap_or_default().fixed_offset()))
}

/// Held to CEL's range of about 292 years either way.
pub fn duration<'a>(nanos: i128) -> Value<'a> {
    Box::new(CelDuration::from(TimeDelta::nanoseconds(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)))
}

pub fn is_null(value: &dyn Val) -> bool {
    value.downcast_ref::<CelNull>().is_some()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Set,
    /// A Protobuf field that is at its default, and cannot tell that from not being set.
    Implicit,
    /// Missing, null, or a Protobuf field that is known not to be set.
    Unset,
}

/// The fields of a record, a message or an object that rules read. To CEL it is a map.
#[derive(Debug, Clone, Default)]
pub struct Record<'a>(Vec<(CelString<'a>, Value<'a>, Presence)>);

/// Its address tells a [`Record`] from other maps: a value that borrows cannot be downcast.
static RECORD: Type = MAP_TYPE;

impl<'a> Record<'a> {
    pub fn add(&mut self, name: &'a str, value: Value<'a>) {
        self.add_as(name, value, Presence::Set);
    }

    pub fn add_as(&mut self, name: &'a str, value: Value<'a>, presence: Presence) {
        self.0.push((name.into(), value, presence));
    }

    fn find(&self, name: &[u8]) -> Option<&(CelString<'a>, Value<'a>, Presence)> {
        self.0.iter().find(|(known, ..)| known.as_bytes() == name)
    }

    /// How a field of `holder` is present, if that is a record. It answers a name in bytes with this.
    pub fn presence(holder: &dyn Val, name: &dyn Val) -> Option<Presence> {
        let record = holder.as_indexer().filter(|_| std::ptr::eq(holder.get_type(), &RECORD))?;
        let question = CelBytes::from(name.downcast_ref::<CelString>()?.as_bytes());
        Some(*record.get(&question).ok()?.downcast_ref::<Presence>()?)
    }
}

impl Val for Record<'_> {
    fn get_type(&self) -> &Type {
        &RECORD
    }

    fn cel_type() -> &'static Type {
        &RECORD
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let Some((size, fields)) = other.as_sizer().zip(other.as_indexer()) else { return false };
        other.get_type().kind() == RECORD.kind()
            && size.size() == self.size()
            && self.0.iter().all(|(name, value, _)| fields.get(name).is_ok_and(|it| value.equals(&*it)))
    }

    fn clone_as_boxed<'v>(&self) -> Value<'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }
}

impl Indexer for Record<'_> {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        if let Some(name) = key.downcast_ref::<CelBytes>() {
            return Ok(CowVal::Borrowed(self.find(name.inner()).map_or(&Presence::Unset, |field| &field.2)));
        }
        let name = key.downcast_ref::<CelString>().map_or("", |name| name.inner());
        match self.find(name.as_bytes()) {
            Some((_, value, _)) => Ok(CowVal::Borrowed(value.as_ref())),
            None => Err(ExecutionError::no_such_key(name)),
        }
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Value<'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(key).map(CowVal::into_owned)
    }
}

impl Container for Record<'_> {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(key.downcast_ref::<CelString>().is_some_and(|name| self.find(name.as_bytes()).is_some()))
    }
}

impl Sizer for Record<'_> {
    fn size(&self) -> CelInt {
        (self.0.len() as i64).into()
    }
}

impl Iterable for Record<'_> {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Box::new(Names(self.0.iter()))
    }
}

struct Names<'b, 'a>(std::slice::Iter<'b, (CelString<'a>, Value<'a>, Presence)>);

impl<'b, 'a: 'v, 'v> traits::Iterator<'b, 'v> for Names<'b, 'a> {
    fn next(&mut self) -> Option<&'b (dyn Val + 'v)> {
        self.0.next().map(|(name, ..)| name as &dyn Val)
    }
}

/// A Protobuf enum's value, which equals both its number and its name.
#[derive(Debug, Clone)]
pub struct Symbol {
    pub number: CelInt,
    /// None for a number that the schema does not list.
    pub name: Option<Arc<str>>,
}

impl Comparer for Symbol {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        self.number.compare(other.downcast_ref::<Self>().map_or(other, |other| &other.number))
    }
}

/// A constant argument of `matches()`, compiled.
#[derive(Debug, Clone)]
pub struct Pattern(pub regex::Regex);

/// Makes a CEL value of a type that borrows nothing.
macro_rules! opaque_value {
    ($type:ty, $name:literal $(, $method:item)*) => {
        impl StaticVal for $type {}

        impl Val for $type {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }

            fn cel_type() -> &'static Type {
                static TYPE: Type = Type::new_unspecified_type($name);
                &TYPE
            }

            fn clone_as_boxed<'v>(&self) -> Value<'v> {
                Box::new(self.clone())
            }

            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }

            $($method)*
        }
    };
}

opaque_value!(Presence, "presence");
opaque_value!(Pattern, "string");
opaque_value!(
    Symbol,
    "enum",
    fn equals(&self, other: &dyn Val) -> bool {
        match other.downcast_ref::<CelString>() {
            Some(name) => self.name.as_deref() == Some(name.inner()),
            None => self.compare(other).is_ok_and(Ordering::is_eq),
        }
    }
);
