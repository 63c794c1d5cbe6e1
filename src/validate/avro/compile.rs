//! Turns a graph of Avro types into steps.

use std::collections::HashMap;

use super::logical::Precision;
use super::{AvroValidator, Index, Label, Op, Shape, Step};
use crate::schema::avro::{AvroSchema, Field, Kind, Logical, Type, TypeId};

/// A record of this many steps is copied into those that hold it. Every record that is left then
/// has several steps that each take a byte, so the calls cannot outnumber the payload's bytes.
const MAX_COPIED_STEPS: usize = 6;

pub(super) fn compile(schema: &AvroSchema) -> AvroValidator {
    let mut compiler = Compiler {
        types: &schema.types,
        finished: vec![false; schema.types.len()],
        decimals: HashMap::new(),
        out: AvroValidator {
            root: schema.root,
            shapes: vec![Shape::default(); schema.types.len()],
            unions: Vec::new(),
            decimals: Vec::new(),
            labels: Vec::new(),
            field_names: Vec::new(),
        },
    };
    for id in fields_first(&schema.types) {
        compiler.out.shapes[id] = compiler.shape(id);
        compiler.finished[id] = true;
    }
    compiler.out
}

/// Every type, a record after the types of its fields unless it holds itself.
fn fields_first(types: &[Type]) -> Vec<TypeId> {
    let mut order = Vec::with_capacity(types.len());
    let mut seen = vec![false; types.len()];
    let mut stack: Vec<_> = (0..types.len()).map(|id| (id, false)).collect();
    while let Some((id, fields_done)) = stack.pop() {
        if fields_done {
            order.push(id);
        } else if !std::mem::replace(&mut seen[id], true) {
            stack.push((id, true));
            if let Kind::Record { fields, .. } = &types[id].kind {
                stack.extend(fields.iter().map(|field| (field.type_id, false)));
            }
        }
    }
    order
}

struct Compiler<'a> {
    types: &'a [Type],
    finished: Vec<bool>,
    decimals: HashMap<(usize, Option<usize>), Index>,
    out: AvroValidator,
}

impl Compiler<'_> {
    fn shape(&mut self, id: TypeId) -> Shape {
        let types = self.types;
        let (op, null) = match &types[id].kind {
            Kind::Record { fields, .. } => return self.record(fields),
            Kind::Union(branches) => match branches[..] {
                [null, other] if types[null].kind == Kind::Null => (self.op(other), Some(0)),
                [other, null] if types[null].kind == Kind::Null => (self.op(other), Some(1)),
                _ => (self.op(id), None),
            },
            _ => (self.op(id), None),
        };
        match (op, null) {
            (Op::Skip(0), None) => Shape::default(),
            _ => Shape {
                steps: [Step { op, null, depth: 0, label: None }].into(),
                height: matches!(types[id].kind, Kind::Array(_) | Kind::Map(_)).into(),
            },
        }
    }

    fn record(&mut self, fields: &[Field]) -> Shape {
        let mut steps = Vec::new();
        let mut height = 0;
        for field in fields {
            let shape = &self.out.shapes[field.type_id];
            height = height.max(shape.height);
            let call = [Step { op: Op::Record(field.type_id as Index), null: None, depth: 0, label: None }];
            let copied = self.finished[field.type_id] && shape.steps.len() <= MAX_COPIED_STEPS;
            let field_name = push(&mut self.out.field_names, field.name.as_str().into());
            for step in if copied { &shape.steps[..] } else { &call } {
                let label = push(&mut self.out.labels, Label { field_name, inner: step.label });
                steps.push(Step { depth: step.depth.saturating_add(1), label: Some(label), ..*step });
            }
        }
        Shape { steps: steps.into(), height: height + 1 }
    }

    fn op(&mut self, id: TypeId) -> Op {
        let Type { kind, logical, .. } = &self.types[id];
        match (kind, *logical) {
            (Kind::Int, Some(Logical::TimeMillis)) => Op::TimeMillis,
            (Kind::Long, Some(Logical::TimeMicros)) => Op::TimeMicros,
            (Kind::String, Some(Logical::Uuid)) => Op::Uuid,
            (Kind::Bytes, Some(Logical::BigDecimal)) => Op::BigDecimal,
            (Kind::Bytes, Some(Logical::Decimal { precision, .. })) => self.decimal(precision, None),
            (Kind::Fixed { size, .. }, Some(Logical::Decimal { precision, .. })) => {
                self.decimal(precision, Some(*size))
            }
            (Kind::Null, _) => Op::Skip(0),
            (Kind::Boolean, _) => Op::Boolean,
            (Kind::Int, _) => Op::Int,
            (Kind::Long, _) => Op::Long,
            (Kind::Float, _) => Op::Skip(4),
            (Kind::Double, _) => Op::Skip(8),
            (Kind::Bytes, _) => Op::Bytes,
            (Kind::String, _) => Op::String,
            (Kind::Fixed { size, .. }, _) => Op::Skip(u32::try_from(*size).unwrap_or(u32::MAX)),
            (Kind::Enum { symbols, .. }, _) => Op::Enum { symbols: symbols.len() as u32 },
            (Kind::Array(items), _) => Op::Array(*items as Index),
            (Kind::Map(values), _) => Op::Map(*values as Index),
            (Kind::Record { .. }, _) => Op::Record(id as Index),
            (Kind::Union(branches), _) => {
                let branches = branches.iter().map(|&branch| self.op(branch)).collect();
                Op::Union(push(&mut self.out.unions, branches))
            }
        }
    }

    fn decimal(&mut self, digits: usize, size: Option<usize>) -> Op {
        let add = || push(&mut self.out.decimals, Precision::new(digits, size));
        Op::Decimal(*self.decimals.entry((digits, size)).or_insert_with(add))
    }
}

fn push<T>(list: &mut Vec<T>, item: T) -> Index {
    list.push(item);
    (list.len() - 1) as Index
}
