//! JSON's numbers, strings and words, with the forms that stock clients give to a declared type.

use cel::common::types::{CelList, CelMap, CelUInt};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use super::Scanned;
use crate::policy::rules::decode::avro::integer;
use crate::policy::rules::value::{self, SECOND, Value};
use crate::schema::avro::{self, Logical, Type};
use crate::validate::json::scanner::{Kind, Number, Scanner};

/// Up to here a double holds every whole number.
const EXACT_IN_A_DOUBLE: i128 = 1 << f64::MANTISSA_DIGITS;

pub fn read<'a>(scanner: &Scanner<'a>, at: usize, kind: Kind, declared: Option<&Type>) -> Scanned<'a> {
    let (shape, logical) = (declared.map(|it| &it.kind), declared.and_then(|it| it.logical));
    if kind == Kind::Number {
        let written = scanner.number(at)?;
        return Ok((number(&written, shape, logical), written.end));
    }
    if kind == Kind::String {
        let written = scanner.string(at)?;
        let text = written.decode();
        let meant = match shape {
            Some(avro::Kind::Float | avro::Kind::Double) => text.parse().ok().map(value::double),
            _ => logical.and_then(|logical| iso_time(&text, logical)),
        };
        return Ok((meant.unwrap_or_else(|| value::string(text)), written.end));
    }
    let end = scanner.skip(at)?;
    let raw = &scanner.text()[at..end];
    let value: Value = match (kind, shape) {
        (Kind::True | Kind::False, _) => value::boolean(kind == Kind::True),
        (Kind::NonFinite, _) => value::double(raw.parse().unwrap_or(f64::NAN)),
        (Kind::Array, _) => {
            logical.and_then(|logical| time_in_parts(raw, logical)).unwrap_or_else(value::null)
        }
        // Go writes null for an empty slice or map.
        (_, Some(avro::Kind::Array(_))) => Box::new(CelList::default()),
        (_, Some(avro::Kind::Map(_))) => Box::new(CelMap::default()),
        _ => value::null(),
    };
    Ok((value, end))
}

/// With no declared type a number is a double, so that `10` and `10.0` get the same verdict.
fn number(written: &Number, shape: Option<&avro::Kind>, logical: Option<Logical>) -> Value<'static> {
    let is_integer = matches!(shape, Some(avro::Kind::Int | avro::Kind::Long));
    match written.as_integer() {
        Some(whole) if is_integer || whole.abs() > EXACT_IN_A_DOUBLE => match i64::try_from(whole) {
            Ok(whole) => integer(whole, logical),
            Err(_) => Box::new(CelUInt::from(whole as u64)),
        },
        // Java writes an Instant as seconds with nine decimals.
        None if matches!(logical, Some(Logical::Timestamp(_))) && has_nine_decimals(written.raw()) => {
            value::timestamp(written.raw().replace('.', "").parse().unwrap_or(i128::MAX))
        }
        None if is_integer && written.as_f64().fract() == 0.0 => integer(written.as_f64() as i64, logical),
        None if matches!(logical, Some(Logical::Timestamp(_))) => {
            value::timestamp((written.as_f64() * SECOND as f64) as i128)
        }
        _ => value::double(written.as_f64()),
    }
}

fn has_nine_decimals(number: &str) -> bool {
    number
        .split_once('.')
        .is_some_and(|(_, rest)| rest.len() == 9 && rest.bytes().all(|it| it.is_ascii_digit()))
}

fn iso_time(text: &str, logical: Logical) -> Option<Value<'static>> {
    match logical {
        Logical::TimeMillis | Logical::TimeMicros => time_of_day(text.parse().ok()?),
        Logical::Date | Logical::Timestamp(_) | Logical::LocalTimestamp(_) => instant(
            (DateTime::parse_from_rfc3339(text).map(|time| time.naive_utc()))
                .or_else(|_| text.parse())
                .or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from))
                .ok()?,
        ),
        _ => None,
    }
}

/// Java writes local dates and times as arrays, such as `[2024, 5, 17, 9, 30]`.
fn time_in_parts(array: &str, logical: Logical) -> Option<Value<'static>> {
    let parts: Vec<u32> = serde_json::from_str(array).ok()?;
    let time = |parts: &[u32]| {
        let [hour, minute, second, nanos] = [0, 1, 2, 3].map(|index| parts.get(index).copied().unwrap_or(0));
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
    };
    match (logical, &parts[..]) {
        (Logical::TimeMillis | Logical::TimeMicros, parts) => time_of_day(time(parts)?),
        (_, [year, month, day, rest @ ..]) => {
            instant(NaiveDate::from_ymd_opt((*year).try_into().ok()?, *month, *day)?.and_time(time(rest)?))
        }
        _ => None,
    }
}

fn instant(time: NaiveDateTime) -> Option<Value<'static>> {
    let time = time.and_utc();
    Some(value::timestamp(i128::from(time.timestamp()) * SECOND + i128::from(time.timestamp_subsec_nanos())))
}

fn time_of_day(time: NaiveTime) -> Option<Value<'static>> {
    Some(value::duration((time - NaiveTime::MIN).num_nanoseconds()?.into()))
}
