//! Binary Avro.

mod compile;
mod explain;
mod logical;
mod optional;

use explain::explain;
use logical::Precision;

use super::scan::{self, BITS_32, BITS_64};
use super::{MAX_DEPTH, Violation};
use crate::schema::avro::{AvroSchema, TypeId};

/// An Avro schema as lists of steps, each of which checks one value.
#[derive(Debug)]
pub struct AvroValidator {
    root: TypeId,
    /// By [`TypeId`].
    shapes: Vec<Shape>,
    unions: Vec<Box<[Op]>>,
    decimals: Vec<Precision>,
    labels: Vec<Label>,
    field_names: Vec<Box<str>>,
}

/// A record has a step for each field that takes bytes, with small records' steps in their place.
#[derive(Debug, Clone, Default)]
struct Shape {
    steps: Box<[Step]>,
    /// How deep every value of the type nests.
    height: usize,
}

#[derive(Debug, Clone, Copy)]
struct Step {
    op: Op,
    /// For a union of null and `op`, null's index as it is encoded.
    null: Option<u8>,
    /// The records between the shape's outside and this value.
    depth: u16,
    label: Option<Index>,
}

/// One name of a step's path, and the rest of that path.
#[derive(Debug)]
struct Label {
    field_name: Index,
    inner: Option<Index>,
}

type Index = u32;

#[derive(Debug, Clone, Copy)]
enum Op {
    Boolean,
    Int,
    Long,
    /// This many bytes of any value: a float, a double, a fixed or a null.
    Skip(u32),
    Bytes,
    String,
    Enum {
        symbols: u32,
    },
    TimeMillis,
    TimeMicros,
    Uuid,
    Decimal(Index),
    BigDecimal,
    Union(Index),
    Record(Index),
    Array(Index),
    Map(Index),
}

impl AvroValidator {
    pub fn new(schema: &AvroSchema) -> Self {
        compile::compile(schema)
    }

    /// Passes exactly one datum.
    #[inline]
    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        match payload.len() - self.skip(self.root, payload, 0)? {
            0 => Ok(()),
            left => Err(Violation::trailing(left)),
        }
    }

    /// Checks the value of the given type that starts at `at`, and gives the offset after it.
    #[inline]
    pub fn skip(&self, type_id: TypeId, payload: &[u8], at: usize) -> Result<usize, Violation> {
        self.value(&self.shapes[type_id], payload, at.min(payload.len()), 0)
    }

    /// Whether the type's values take no bytes, so that a short payload can hold any number of them.
    pub fn is_zero_width(&self, type_id: TypeId) -> bool {
        self.shapes[type_id].steps.is_empty()
    }

    #[inline(never)]
    fn value(&self, shape: &Shape, data: &[u8], at: usize, depth: usize) -> Result<usize, Violation> {
        if depth + shape.height > MAX_DEPTH {
            return Err(Violation::too_deep());
        }
        self.run(&shape.steps, data, at, depth)
    }

    // Without optimisation, inlining would only swell the frames of a deep recursion.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run(&self, steps: &[Step], data: &[u8], mut at: usize, depth: usize) -> Result<usize, Violation> {
        for step in steps {
            at = self.step(step, data, at, depth).map_err(|violation| self.locate(violation, step.label))?;
        }
        Ok(at)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step(&self, step: &Step, data: &[u8], mut at: usize, depth: usize) -> Result<usize, Violation> {
        if let Some(null) = step.null {
            if let Some(end) = optional::skip(&step.op, null, data, at) {
                return Ok(end);
            }
            let (branch, next) = index(data, at, 2).ok_or_else(|| explain::branch(data, at, 2))?;
            if branch == usize::from(null) {
                return Ok(next);
            }
            at = next;
        }
        let depth = || depth + usize::from(step.depth);
        let mut op = &step.op;
        loop {
            return match *op {
                Op::Union(union) => {
                    let branches = &self.unions[union as usize];
                    let found = index(data, at, branches.len());
                    let (branch, next) = found.ok_or_else(|| explain::branch(data, at, branches.len()))?;
                    (op, at) = (&branches[branch], next);
                    continue;
                }
                Op::Record(id) => self.value(&self.shapes[id as usize], data, at, depth()),
                Op::Array(id) => self.blocks::<false>(&self.shapes[id as usize], data, at, depth() + 1),
                Op::Map(id) => self.blocks::<true>(&self.shapes[id as usize], data, at, depth() + 1),
                _ => self.scalar(op, data, at).ok_or_else(|| explain(self, *op, data, at)),
            };
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&self, op: &Op, data: &[u8], at: usize) -> Option<usize> {
        match *op {
            Op::Boolean => (*data.get(at)? <= 1).then_some(at + 1),
            Op::Int => scan::skip_varint(data, at, BITS_32),
            Op::Long => scan::skip_varint(data, at, BITS_64),
            Op::Skip(size) => Some(at + size as usize).filter(|&end| end <= data.len()),
            Op::Bytes => sized(data, at).map(|(_, end)| end),
            Op::String => string(data, at),
            Op::Enum { symbols } => index(data, at, symbols as usize).map(|(_, end)| end),
            Op::TimeMillis => index(data, at, logical::MILLIS_IN_A_DAY).map(|(_, end)| end),
            Op::TimeMicros => logical::time_micros(data, at),
            Op::Uuid => logical::uuid(data, at),
            Op::Decimal(decimal) => self.decimals[decimal as usize].check(data, at),
            Op::BigDecimal => logical::big_decimal(data, at),
            Op::Union(_) | Op::Record(_) | Op::Array(_) | Op::Map(_) => None,
        }
    }

    /// An array, or with `KEYED` a map.
    #[inline(never)]
    fn blocks<const KEYED: bool>(
        &self,
        item: &Shape,
        data: &[u8],
        mut at: usize,
        depth: usize,
    ) -> Result<usize, Violation> {
        let mut before = 0u64;
        while data.get(at) != Some(&0) {
            let block = Block::read(data, at).ok_or_else(|| explain::block(data, at))?;
            if block.count == 0 {
                return Ok(block.start);
            }
            if depth + item.height > MAX_DEPTH {
                return Err(Violation::too_deep());
            }
            let passed;
            (at, passed) =
                if KEYED { (block.start, 0) } else { in_bulk(item, data, block.start, block.count) };
            for position in passed..block.count {
                let in_item =
                    |violation: Violation| violation.in_item(before.saturating_add(position) as usize);
                if KEYED {
                    at = string(data, at).ok_or_else(|| in_item(explain::key(self, data, at)))?;
                }
                at = self.run(&item.steps, data, at, depth).map_err(in_item)?;
            }
            if block.end.is_some_and(|end| end != at) {
                return Err(explain::block_size());
            }
            before = before.saturating_add(block.count);
        }
        Ok(at + 1)
    }
}

struct Block {
    count: u64,
    start: usize,
    /// Where the block says that it ends, if it does.
    end: Option<usize>,
}

impl Block {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(data: &[u8], at: usize) -> Option<Self> {
        let (encoded, start) = scan::varint(data, at)?;
        if encoded & 1 == 0 {
            return Some(Self { count: encoded >> 1, start, end: None });
        }
        let (start, end) = sized(data, start)?;
        Some(Self { count: encoded.checked_add(1)? >> 1, start, end: Some(end) })
    }
}

/// Passes as many of a block's items as can be checked together: the offset reached, and how many.
#[cfg_attr(not(debug_assertions), inline(always))]
fn in_bulk(item: &Shape, data: &[u8], at: usize, count: u64) -> (usize, u64) {
    let fitting = |size: u32| {
        let end = usize::try_from(count.checked_mul(size.into())?).ok()?.checked_add(at)?;
        (end <= data.len()).then_some((end, count))
    };
    match *item.steps {
        [] => Some((at, count)),
        [Step { op, null: None, .. }] => match op {
            Op::Int => Some(scan::skip_many_varints(data, at, count, BITS_32)),
            Op::Long => Some(scan::skip_many_varints(data, at, count, BITS_64)),
            Op::Skip(size) => fitting(size),
            Op::Boolean => fitting(1).filter(|&(end, _)| data[at..end].iter().fold(0, |all, b| all | b) <= 1),
            _ => None,
        },
        _ => None,
    }
    .unwrap_or((at, 0))
}

/// An int from 0 to below `limit`, and its end.
#[inline(always)]
fn index(data: &[u8], at: usize, limit: usize) -> Option<(usize, usize)> {
    let (encoded, end) = scan::varint(data, at)?;
    // The sign bit becomes the highest, so a negative number is past any limit.
    let value = encoded.rotate_right(1);
    (value < limit as u64 && end - at <= 5).then_some((value as usize, end))
}

/// The start and end of bytes that follow their length.
#[inline(always)]
fn sized(data: &[u8], at: usize) -> Option<(usize, usize)> {
    let (encoded, start) = scan::varint(data, at)?;
    let length = encoded.rotate_right(1);
    (length <= (data.len() - start) as u64).then(|| (start, start + length as usize))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn string(data: &[u8], at: usize) -> Option<usize> {
    let (start, end) = sized(data, at)?;
    scan::is_text(data, start, end).then_some(end)
}
