//! Messages made up from a schema, and damaged copies of them.

mod avro;
mod damage;
mod json_schema;
mod pattern;
mod protobuf;

use std::ops::RangeInclusive;

use anyhow::{Context, bail};
use bytes::Bytes;
use fastrand::Rng;

use crate::schema::Definition;
use crate::schema::primitive::Primitive;
use crate::validate::{Compiled, Strictness};

/// Tries at one message, before the schema is taken to ask for more than chance can meet.
const ATTEMPTS: usize = 300;
/// From this depth, values are as small as their type allows, so that recursion ends.
const SPARING_DEPTH: usize = 8;
const MAX_DEPTH: usize = 64;
/// No message is made of more values, whatever the schema demands.
const MAX_VALUES: usize = 20_000_000;

pub struct Generator<'a> {
    schema: &'a Compiled,
    dice: Dice,
}

impl<'a> Generator<'a> {
    /// `items` fixes the length of arrays that are inside no other. One seed gives one series of messages.
    pub fn new(schema: &'a Compiled, items: Option<usize>, seed: u64) -> Self {
        Self { schema, dice: Dice { rng: Rng::with_seed(seed), items, depth: 0, arrays: 0, values: 0 } }
    }

    /// Valid messages, until there are `count` or they take `bytes`.
    pub fn valid(&mut self, count: usize, bytes: usize) -> anyhow::Result<Vec<Bytes>> {
        let definition = self.schema.definition();
        let mut series = |make: &dyn Fn(&mut Dice) -> Option<Vec<u8>>| {
            let (mut payloads, mut taken) = (Vec::new(), 0);
            while payloads.len() < count && taken < bytes {
                let payload = self.one(make)?;
                taken += payload.len();
                payloads.push(payload);
            }
            Ok(payloads)
        };
        match definition {
            Definition::JsonSchema(schema) => json_schema::with_maker(schema, series)?,
            _ => series(&|dice| make(definition, dice)),
        }
    }

    fn one(&mut self, make: &dyn Fn(&mut Dice) -> Option<Vec<u8>>) -> anyhow::Result<Bytes> {
        let (validator, mut obstacle) = (self.schema.validator(Strictness::Lenient)?, String::new());
        for _ in 0..ATTEMPTS {
            (self.dice.depth, self.dice.arrays, self.dice.values) = (0, 0, 0);
            match make(&mut self.dice) {
                Some(payload) => match validator.check(&payload) {
                    Ok(()) => return Ok(payload.into()),
                    Err(violation) => obstacle = violation.to_string(),
                },
                None if self.dice.values > MAX_VALUES => bail!("the schema demands too large a message"),
                None => obstacle = "no value of the right kind can be made".into(),
            }
        }
        bail!("cannot make up a valid message for this schema ({obstacle}): give some with --payloads")
    }

    /// A copy of `payload` that the schema refuses.
    pub fn spoil(&mut self, payload: &[u8]) -> anyhow::Result<Bytes> {
        let validator = self.schema.validator(Strictness::Lenient)?;
        let is_json = matches!(self.schema.definition(), Definition::AvroJson(_) | Definition::JsonSchema(_));
        let damage = if is_json { damage::json } else { damage::binary };
        let mut attempts = (0..ATTEMPTS).map(|_| damage(payload, &mut self.dice.rng));
        let refused = attempts.find(|damaged| validator.check(damaged).is_err());
        refused.map(Bytes::from).context("cannot make up an invalid message: the schema lets anything pass")
    }
}

fn make(definition: &Definition, dice: &mut Dice) -> Option<Vec<u8>> {
    Some(match definition {
        Definition::Bytes | Definition::Primitive(Primitive::Text(_)) => dice.word(32..=32).into(),
        Definition::Primitive(Primitive::Boolean) => vec![dice.rng.u8(0..=1)],
        Definition::Primitive(Primitive::Sized { length, .. }) => vec![0; *length],
        Definition::Avro(schema) => avro::datum(schema, dice)?.binary,
        Definition::AvroJson(schema) => avro::datum(schema, dice)?.json.into(),
        Definition::JsonSchema(schema) => json_schema::with_maker(schema, |make| make(dice)).ok()??,
        Definition::Protobuf(root) => prost::Message::encode_to_vec(&protobuf::message(root, dice)?),
        Definition::KeyValue(pair) if pair.separated => make(&pair.value, dice)?,
        Definition::KeyValue(pair) => [make(&pair.key, dice)?, make(&pair.value, dice)?]
            .iter()
            .flat_map(|half| [&(half.len() as u32).to_be_bytes(), &half[..]].concat())
            .collect(),
    })
}

/// The choices that all formats make alike.
struct Dice {
    rng: Rng,
    items: Option<usize>,
    depth: usize,
    /// How many arrays the current value is inside.
    arrays: usize,
    values: usize,
}

impl Dice {
    const WORD: RangeInclusive<usize> = 6..=18;

    /// Makes a value one level down; `None` past the limits.
    fn nested<T>(&mut self, make: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.values += 1;
        self.depth += 1;
        let value = (self.depth <= MAX_DEPTH && self.values <= MAX_VALUES).then(|| make(self)).flatten();
        self.depth -= 1;
        value
    }

    fn is_sparing(&self) -> bool {
        self.depth >= SPARING_DEPTH
    }

    /// Whether an optional value is there.
    fn present(&mut self) -> bool {
        !self.is_sparing() && self.rng.u8(..4) > 0
    }

    fn entries(&mut self) -> usize {
        if self.is_sparing() { 0 } else { self.rng.usize(2..=6) }
    }

    fn array_length(&mut self) -> usize {
        self.items.filter(|_| self.arrays == 0).unwrap_or_else(|| self.entries())
    }

    fn array<T>(
        &mut self,
        length: usize,
        mut item: impl FnMut(&mut Self, usize) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.arrays += 1;
        let items = (0..length).map(|index| item(self, index)).collect();
        self.arrays -= 1;
        items
    }

    fn word(&mut self, length: RangeInclusive<usize>) -> String {
        (0..self.rng.usize(length)).map(|_| self.rng.alphanumeric()).collect()
    }

    /// Small numbers are the more common, as in real data.
    fn number(&mut self, most_bits: u32) -> i64 {
        let bits = self.rng.u32(4..=most_bits);
        self.rng.i64(1..1 << bits)
    }

    fn price(&mut self) -> f64 {
        f64::from(self.rng.u32(1..100_000)) / 100.0
    }

    fn epoch_millis(&mut self) -> i64 {
        self.rng.i64(1_700_000_000_000..1_800_000_000_000)
    }

    fn uuid(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.rng.u128(..).to_be_bytes()).into_uuid().to_string()
    }
}
