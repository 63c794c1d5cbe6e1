//! Binary Avro.

use cel::common::types::{CelList, CelMap};

use super::{Allowance, Decoded, Unreadable};
use crate::policy::rules::need::Need;
use crate::policy::rules::value::{self, DAY, Entries, MILLISECOND, Record, Value};
use crate::schema::avro::{AvroSchema, Field, Kind, Logical, TypeId, Unit};
use crate::validate::avro::AvroValidator;
use crate::wire::Reader;

#[derive(Debug)]
pub struct Decoder {
    schema: AvroSchema,
    skipper: AvroValidator,
}

impl Decoder {
    pub fn new(schema: &AvroSchema) -> Self {
        Self { schema: schema.clone(), skipper: AvroValidator::new(schema) }
    }

    pub fn decode<'a>(&'a self, payload: &'a [u8], need: &'a Need) -> Decoded<'a> {
        let decoding = Decoding { decoder: self, allowance: Allowance::default() };
        decoding.value(self.schema.root, &mut Reader::new(payload), need, true)
    }
}

/// An int or a long as its logical type means it.
pub fn integer<'a>(number: i64, logical: Option<Logical>) -> Value<'a> {
    let nanos = |unit| {
        i128::from(number)
            * match unit {
                Unit::Millis => MILLISECOND,
                Unit::Micros => 1000,
                Unit::Nanos => 1,
            }
    };
    match logical {
        Some(Logical::Timestamp(unit) | Logical::LocalTimestamp(unit)) => value::timestamp(nanos(unit)),
        Some(Logical::Date) => value::timestamp(i128::from(number) * DAY),
        Some(Logical::TimeMillis) => value::duration(nanos(Unit::Millis)),
        Some(Logical::TimeMicros) => value::duration(nanos(Unit::Micros)),
        _ => value::int(number),
    }
}

/// Bytes or a fixed as its logical type means it.
fn binary(bytes: &[u8], logical: Option<Logical>) -> Result<Option<Value<'static>>, Unreadable> {
    let reader = &mut Reader::new(bytes);
    Ok(Some(match logical {
        Some(Logical::Decimal { scale, .. }) => decimal(bytes, scale as i64),
        Some(Logical::BigDecimal) => decimal(sized(reader)?, reader.zigzag()?),
        Some(Logical::Uuid) => value::string(uuid::Uuid::from_bytes(reader.array()?).to_string()),
        Some(Logical::Duration) => {
            let mut parts = Record::default();
            for name in ["months", "days", "milliseconds"] {
                parts.add(name, value::int(u32::from_le_bytes(reader.array()?)));
            }
            Box::new(parts)
        }
        _ => return Ok(None),
    }))
}

/// The nearest double, which is also what a rule's `19.99` is.
fn decimal(mut unscaled: &[u8], scale: i64) -> Value<'static> {
    while let [0, 0..0x80, ..] | [0xff, 0x80..=0xff, ..] = unscaled {
        unscaled = &unscaled[1..];
    }
    let (high, low) = unscaled.split_at(unscaled.len().min(size_of::<i128>()));
    let sign = if high.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
    let digits = high.iter().fold(sign, |digits: i128, &byte| digits << 8 | i128::from(byte));
    let scaled: f64 = format!("{digits}e{}", scale.saturating_neg()).parse().unwrap_or(f64::NAN);
    value::double(scaled * 256_f64.powf(low.len() as f64))
}

fn sized<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8], Unreadable> {
    let length = usize::try_from(reader.zigzag()?).map_err(|_| Unreadable::Malformed)?;
    Ok(reader.take(length)?)
}

fn chosen<'a, T>(choices: &'a [T], reader: &mut Reader) -> Result<&'a T, Unreadable> {
    usize::try_from(reader.zigzag()?).ok().and_then(|index| choices.get(index)).ok_or(Unreadable::Malformed)
}

struct Decoding<'a> {
    decoder: &'a Decoder,
    allowance: Allowance,
}

impl<'a> Decoding<'a> {
    /// If the value `is_last` that is wanted, the reader is left wherever that ends.
    fn value(&self, id: TypeId, reader: &mut Reader<'a>, need: &'a Need, is_last: bool) -> Decoded<'a> {
        self.allowance.count()?;
        let types = &self.decoder.schema.types;
        let id = match &types[id].kind {
            Kind::Union(branches) => *chosen(branches, reader)?,
            _ => id,
        };
        match &types[id].kind {
            Kind::Record { fields, .. } => {
                self.allowance.nested(|| self.record(fields, reader, need, is_last))
            }
            Kind::Array(item) => self.allowance.nested(|| self.array(*item, reader, need)),
            Kind::Map(item) => self.allowance.nested(|| self.map(*item, reader, need)),
            kind => scalar(kind, types[id].logical, reader),
        }
    }

    fn skip(&self, id: TypeId, reader: &mut Reader) -> Result<(), Unreadable> {
        let length = self.decoder.skipper.skip(id, reader.rest(), 0).map_err(|_| Unreadable::Malformed)?;
        Ok(reader.take(length).map(drop)?)
    }

    fn record(
        &self,
        fields: &'a [Field],
        reader: &mut Reader<'a>,
        need: &'a Need,
        is_last: bool,
    ) -> Decoded<'a> {
        let mut left = if need.every().is_some() { fields.len() } else { need.fields.len() };
        let mut record = Record::default();
        for field in fields {
            match need.member(&field.name) {
                _ if is_last && left == 0 => break,
                Some(need) => {
                    left = left.saturating_sub(1);
                    record.add(&field.name, self.value(field.type_id, reader, need, is_last && left == 0)?);
                }
                None => self.skip(field.type_id, reader)?,
            }
        }
        Ok(Box::new(record))
    }

    fn array(&self, item: TypeId, reader: &mut Reader<'a>, need: &'a Need) -> Decoded<'a> {
        let need = need.every().filter(|need| !need.is_empty());
        let mut items = Vec::new();
        self.blocks(reader, |reader| {
            items.push(match need {
                Some(need) => self.value(item, reader, need, false)?,
                None => {
                    self.skip(item, reader).and_then(|()| self.allowance.count()).map(|()| value::null())?
                }
            });
            Ok(())
        })?;
        Ok(Box::new(CelList::from(items)))
    }

    fn map(&self, item: TypeId, reader: &mut Reader<'a>, need: &'a Need) -> Decoded<'a> {
        let mut entries = Entries::new();
        self.blocks(reader, |reader| {
            let key = str::from_utf8(sized(reader)?).map_err(|_| Unreadable::Malformed)?;
            match need.member(key) {
                Some(need) => _ = entries.insert(key.into(), self.value(item, reader, need, false)?),
                None => self.skip(item, reader)?,
            }
            Ok(())
        })?;
        Ok(Box::new(CelMap::from(entries)))
    }

    fn blocks(
        &self,
        reader: &mut Reader<'a>,
        mut each: impl FnMut(&mut Reader<'a>) -> Result<(), Unreadable>,
    ) -> Result<(), Unreadable> {
        loop {
            let count = reader.zigzag()?;
            match count {
                0 => return Ok(()),
                ..0 => _ = reader.zigzag()?,
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                each(reader)?;
            }
        }
    }
}

fn scalar<'a>(kind: &'a Kind, logical: Option<Logical>, reader: &mut Reader<'a>) -> Decoded<'a> {
    let blob = |bytes: &'a [u8]| Ok(binary(bytes, logical)?.unwrap_or_else(|| value::bytes(bytes)));
    Ok(match kind {
        Kind::Null => value::null(),
        Kind::Boolean => value::boolean(reader.byte()? != 0),
        Kind::Int | Kind::Long => integer(reader.zigzag()?, logical),
        Kind::Float => value::float(f32::from_le_bytes(reader.array()?)),
        Kind::Double => value::double(f64::from_le_bytes(reader.array()?)),
        Kind::String => value::text(sized(reader)?),
        Kind::Enum { symbols, .. } => value::string(chosen(symbols, reader)?.as_str()),
        Kind::Bytes => return blob(sized(reader)?),
        Kind::Fixed { size, .. } => return blob(reader.take(*size)?),
        Kind::Array(_) | Kind::Map(_) | Kind::Union(_) | Kind::Record { .. } => {
            return Err(Unreadable::Malformed);
        }
    })
}
