//! Values of an Avro definition, written both as Avro and as the JSON that Pulsar's clients make of them.

use serde_json::Value;

use super::Dice;
use crate::schema::avro::{AvroSchema, Field, Kind, Logical, TypeId, Unit};

#[derive(Default)]
pub struct Datum {
    pub binary: Vec<u8>,
    pub json: String,
}

pub fn datum(schema: &AvroSchema, dice: &mut Dice) -> Option<Datum> {
    let mut datum = Datum::default();
    datum.value(schema, schema.root, dice).map(|()| datum)
}

impl Datum {
    fn value(&mut self, schema: &AvroSchema, id: TypeId, dice: &mut Dice) -> Option<()> {
        let logical = schema.types[id].logical;
        dice.nested(|dice| {
            match &schema.types[id].kind {
                Kind::Record { fields, .. } => self.record(schema, fields, dice)?,
                Kind::Array(items) => self.blocks(dice.array_length(), "[]", schema, *items, dice)?,
                Kind::Map(values) => self.blocks(dice.entries(), "{}", schema, *values, dice)?,
                Kind::Union(branches) => {
                    let null = branches.iter().position(|&branch| schema.types[branch].kind == Kind::Null);
                    let others = (0..branches.len()).filter(|&index| Some(index) != null).collect::<Vec<_>>();
                    let chosen = null.filter(|_| !dice.present()).or(dice.rng.choice(others)).or(null)?;
                    self.long(chosen as i64);
                    self.value(schema, branches[chosen], dice)?;
                }
                scalar => {
                    let value = self.scalar(scalar, logical, dice)?;
                    self.json += &value.to_string();
                }
            }
            Some(())
        })
    }

    fn record(&mut self, schema: &AvroSchema, fields: &[Field], dice: &mut Dice) -> Option<()> {
        self.json.push('{');
        for (index, field) in fields.iter().enumerate() {
            self.separate(index, Some(&field.name));
            self.value(schema, field.type_id, dice)?;
        }
        self.json.push('}');
        Some(())
    }

    /// An array, or between braces a map.
    fn blocks(
        &mut self,
        count: usize,
        ends: &str,
        schema: &AvroSchema,
        of: TypeId,
        dice: &mut Dice,
    ) -> Option<()> {
        self.json += &ends[..1];
        if count > 0 {
            self.long(count as i64);
        }
        dice.array(count, |dice, index| {
            let key = (ends == "{}").then(|| self.text(dice.word(Dice::WORD)));
            self.separate(index, key.as_deref());
            self.value(schema, of, dice)
        })?;
        self.long(0);
        self.json += &ends[1..];
        Some(())
    }

    /// Writes the binary form, and gives the JSON one.
    fn scalar(&mut self, kind: &Kind, logical: Option<Logical>, dice: &mut Dice) -> Option<Value> {
        Some(match (kind, logical) {
            (Kind::Boolean, _) => (self.raw([dice.rng.u8(0..=1)]) == [1]).into(),
            (_, Some(Logical::Timestamp(unit) | Logical::LocalTimestamp(unit))) => {
                let scale = match unit {
                    Unit::Millis => 1,
                    Unit::Micros => 1_000,
                    Unit::Nanos => 1_000_000,
                };
                self.long(dice.epoch_millis() * scale).into()
            }
            (Kind::Int, _) => self.long(dice.number(14)).into(),
            (Kind::Long, None) => self.long(dice.number(40)).into(),
            (Kind::Long, Some(_)) => self.long(dice.number(26)).into(),
            (Kind::Float, _) => f32::from_le_bytes(self.raw((dice.number(14) as f32).to_le_bytes())).into(),
            (Kind::Double, _) => f64::from_le_bytes(self.raw(dice.price().to_le_bytes())).into(),
            (Kind::Bytes, Some(Logical::Decimal { .. })) => self.raw([2, dice.rng.u8(1..=9)])[1].into(),
            // Three bytes, which hold one digit and a scale of 0.
            (Kind::Bytes, Some(Logical::BigDecimal)) => self.raw([6, 2, dice.rng.u8(1..=9), 0])[2].into(),
            (Kind::String, Some(Logical::Uuid)) => self.text(dice.uuid()).into(),
            (Kind::String, _) => self.text(dice.word(Dice::WORD)).into(),
            // Any twelve letters are base64 too.
            (Kind::Bytes, _) => self.text(dice.word(12..=12)).into(),
            (Kind::Fixed { size, .. }, _) => {
                dice.values += size;
                let zeros = dice.nested(|_| Some(vec![0; *size]))?;
                self.binary.extend(&zeros);
                base64::Engine::encode(&base64::prelude::BASE64_STANDARD, zeros).into()
            }
            (Kind::Enum { symbols, .. }, _) => {
                symbols[self.long(dice.rng.choice(0..symbols.len())? as i64) as usize].as_str().into()
            }
            _ => Value::Null,
        })
    }

    fn separate(&mut self, index: usize, key: Option<&str>) {
        if index > 0 {
            self.json.push(',');
        }
        self.json.extend(key.map(|key| format!("{}:", Value::from(key))));
    }

    fn raw<const N: usize>(&mut self, bytes: [u8; N]) -> [u8; N] {
        self.binary.extend(bytes);
        bytes
    }

    fn long(&mut self, value: i64) -> i64 {
        prost::encoding::encode_varint((value << 1 ^ value >> 63) as u64, &mut self.binary);
        value
    }

    fn text(&mut self, text: String) -> String {
        self.long(text.len() as i64);
        self.binary.extend(text.bytes());
        text
    }
}
