use apache_avro::error::Details;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Datum;
use fastrand::Rng;
use schemagate::schema::avro::{AvroSchema, Kind, Logical, TypeId};
use schemagate::schema::{Format, Source};
use schemagate::validate::avro::AvroValidator;
use schemagate::validate::{Reason, Violation};
use serde_json::{Value, json};

use super::{count, number, text, varint};

const PRECISION: u32 = 11;
const DECIMAL_LIMIT: i64 = 10i64.pow(PRECISION);

pub struct Case {
    pub text: String,
    graph: AvroSchema,
    validator: AvroValidator,
    oracle: apache_avro::Schema,
}

impl Case {
    pub fn generate(rng: &mut Rng) -> Self {
        apache_avro::util::max_allocation_bytes(1 << 20);
        apache_avro::util::max_decode_recursion_depth(48);
        let text = Schemas { rng, names: 0, closed: Vec::new() }.any(3, None).to_string();
        let graph = AvroSchema::parse(&Source::new(Format::Avro, "generated", text.as_str())).unwrap();
        let oracle = apache_avro::Schema::parse_str(&text).unwrap();
        Self { validator: AvroValidator::new(&graph), text, graph, oracle }
    }

    pub fn valid_payload(&self, rng: &mut Rng) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(self.graph.root, 6, rng, &mut out);
        out
    }

    /// Our verdict. Panics if apache-avro's differs for a cause other than its known leniencies.
    pub fn compare(&self, payload: &[u8]) -> Result<(), Violation> {
        let ours = self.validator.check(payload);
        let mut rest = payload;
        let theirs = GenericDatumReader::builder(&self.oracle).build().unwrap().read_value(&mut rest);
        let agree = match (&ours, &theirs) {
            (Ok(()), Ok(datum)) => rest.is_empty() && logical_types_hold(datum),
            (Ok(()), Err(error)) => {
                matches!(
                    error.details(),
                    Details::MemoryAllocation { .. }
                        | Details::DecodeRecursionLimit { .. }
                        | Details::IntegerOverflow
                )
            }
            (Err(violation), Ok(_)) => !rest.is_empty() || overlooked(violation),
            (Err(_), Err(_)) => true,
        };
        assert!(agree, "{}\n{payload:02x?}\nours: {ours:?}\ntheirs: {theirs:?}", self.text);
        ours
    }

    fn write(&self, id: TypeId, fuel: u32, rng: &mut Rng, out: &mut Vec<u8>) {
        let this = &self.graph.types[id];
        let less = fuel.saturating_sub(1);
        match (&this.kind, this.logical) {
            (_, Some(Logical::TimeMillis)) => long(rng.i64(0..86_400_000), out),
            (_, Some(Logical::TimeMicros)) => long(rng.i64(0..86_400_000_000), out),
            (_, Some(Logical::Uuid)) => {
                sized(uuid::Uuid::from_u128(rng.u128(..)).to_string().as_bytes(), out)
            }
            (kind, Some(Logical::Decimal { .. })) => {
                let unscaled = (number(rng) % DECIMAL_LIMIT).to_be_bytes();
                if *kind == Kind::Bytes {
                    sized(&unscaled[rng.usize(..4)..], out)
                } else {
                    out.extend(&unscaled[3..])
                }
            }
            (Kind::Null, _) => {}
            (Kind::Boolean, _) => out.push(rng.u8(..2)),
            (Kind::Int, _) => long((rng.i32(..) >> rng.u32(..32)).into(), out),
            (Kind::Long, _) => long(number(rng), out),
            (Kind::Float, _) => out.extend(rng.f32().to_le_bytes()),
            (Kind::Double, _) => out.extend(rng.f64().to_le_bytes()),
            (Kind::Bytes, _) => sized(&vec![rng.u8(..); count(rng)], out),
            (Kind::String, _) => sized(text(rng).as_bytes(), out),
            (Kind::Fixed { size, .. }, _) => out.extend(vec![rng.u8(..); *size]),
            (Kind::Enum { symbols, .. }, _) => long(rng.usize(..symbols.len()) as i64, out),
            (Kind::Record { fields, .. }, _) => {
                fields.iter().for_each(|it| self.write(it.type_id, less, rng, out))
            }
            (Kind::Union(branches), _) => {
                let branch = if fuel == 0 { 0 } else { rng.usize(..branches.len()) };
                long(branch as i64, out);
                self.write(branches[branch], less, rng, out);
            }
            (Kind::Array(item), _) => self.write_blocks(*item, false, fuel / 2, rng, out),
            (Kind::Map(item), _) => self.write_blocks(*item, true, fuel / 2, rng, out),
        }
    }

    fn write_blocks(&self, item: TypeId, keyed: bool, fuel: u32, rng: &mut Rng, out: &mut Vec<u8>) {
        for _ in 0..rng.u32(..=fuel.min(2)) {
            let (items, mut block) = (1 + count(rng) as i64, Vec::new());
            for _ in 0..items {
                if keyed {
                    sized(text(rng).as_bytes(), &mut block);
                }
                self.write(item, if items > 5 { 0 } else { fuel }, rng, &mut block);
            }
            if rng.bool() {
                long(-items, out);
                sized(&block, out);
            } else {
                long(items, out);
                out.extend(block);
            }
        }
        out.push(0);
    }
}

/// apache-avro checks neither block sizes, nor the length of varints, nor logical types' ranges.
fn overlooked(violation: &Violation) -> bool {
    violation.reason == Reason::Constraint
        || ["expected a block of", "expected a block,", "a varint of more than"]
            .iter()
            .any(|text| violation.message.contains(text))
}

fn logical_types_hold(datum: &Datum) -> bool {
    match datum {
        Datum::TimeMillis(time) => (0..86_400_000).contains(time),
        Datum::TimeMicros(time) => (0..86_400_000_000).contains(time),
        Datum::Decimal(decimal) => {
            let bytes = Vec::<u8>::try_from(decimal).unwrap();
            let sign = i128::from(bytes[0] as i8 >> 7);
            let unscaled =
                bytes.iter().fold(sign, |sum, &byte| sum.saturating_mul(256).saturating_add(byte.into()));
            unscaled.unsigned_abs() < DECIMAL_LIMIT as u128
        }
        Datum::Union(_, inner) => logical_types_hold(inner),
        Datum::Array(items) => items.iter().all(logical_types_hold),
        Datum::Map(entries) => entries.values().all(logical_types_hold),
        Datum::Record(fields) => fields.iter().all(|(_, field)| logical_types_hold(field)),
        _ => true,
    }
}

pub fn long(value: i64, out: &mut Vec<u8>) {
    varint((value << 1 ^ value >> 63) as u64, out);
}

pub fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend(bytes);
}

struct Schemas<'a> {
    rng: &'a mut Rng,
    names: usize,
    /// Records whose definition has ended, and which can so be used anywhere.
    closed: Vec<String>,
}

impl Schemas<'_> {
    const PLAIN: [&'static str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];

    /// `open` is the record around this type, which only a nullable union may refer to.
    fn any(&mut self, depth: u32, open: Option<&str>) -> Value {
        match (self.rng.u8(..if depth == 0 { 1 } else { 10 }), open) {
            (0 | 1, _) => self.leaf(),
            (2, Some(open)) => json!(["null", open]),
            (3, _) => self.union(depth - 1, open),
            (4 | 5, _) => json!({"type": "array", "items": self.any(depth - 1, open)}),
            (6, _) => json!({"type": "map", "values": self.any(depth - 1, open)}),
            _ => self.record(depth - 1),
        }
    }

    fn leaf(&mut self) -> Value {
        match self.rng.u8(..20) {
            0 => json!({"type": "int", "logicalType": "time-millis"}),
            1 => json!({"type": "long", "logicalType": "time-micros"}),
            2 => json!({"type": "string", "logicalType": "uuid"}),
            3 => json!({"type": "bytes", "logicalType": "decimal", "precision": PRECISION}),
            4 => json!({
                "type": "fixed", "name": self.name(), "size": 5, "logicalType": "decimal", "precision": PRECISION
            }),
            5 => json!({"type": "fixed", "name": self.name(), "size": self.rng.u8(..6)}),
            6 => {
                let symbols: Vec<_> = (0..=count(self.rng)).map(|index| format!("S{index}")).collect();
                json!({"type": "enum", "name": self.name(), "symbols": symbols})
            }
            7 if !self.closed.is_empty() => json!(self.rng.choice(&self.closed)),
            _ => json!(self.rng.choice(Self::PLAIN)),
        }
    }

    fn union(&mut self, depth: u32, open: Option<&str>) -> Value {
        let mut plain = Self::PLAIN;
        self.rng.shuffle(&mut plain);
        let mut branches: Vec<_> = plain[..self.rng.usize(1..4)].iter().map(|name| json!(name)).collect();
        match self.rng.u8(..4) {
            0 => branches.push(self.record(depth)),
            1 => branches.push(json!({"type": "array", "items": self.any(depth, open)})),
            _ => {}
        }
        branches.into()
    }

    fn record(&mut self, depth: u32) -> Value {
        let name = self.name();
        let fields: Vec<_> = (0..self.rng.u8(..9))
            .map(|index| json!({"name": format!("f{index}"), "type": self.any(depth, Some(&name))}))
            .collect();
        self.closed.push(name.clone());
        json!({"type": "record", "name": name, "fields": fields})
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("T{}", self.names)
    }
}
