//! Avro's rules of schema resolution.

use std::collections::{HashMap, HashSet};

use super::walk::{Memo, Walk};
use super::{Direction, Outcome, refuse};
use crate::schema::avro::{AvroSchema, Field, Kind, Logical, Name, Type, TypeId};

pub fn reads(reader: &AvroSchema, writer: &AvroSchema, direction: Direction) -> Outcome {
    Resolution { reader, writer, direction, memo: Memo::default() }.visit((reader.root, writer.root))
}

struct Resolution<'a> {
    reader: &'a AvroSchema,
    writer: &'a AvroSchema,
    direction: Direction,
    memo: Memo<(TypeId, TypeId)>,
}

impl Walk for Resolution<'_> {
    type Pair = (TypeId, TypeId);

    fn memo(&mut self) -> &mut Memo<Self::Pair> {
        &mut self.memo
    }

    fn compare(&mut self, &(reader_id, writer_id): &Self::Pair) -> Outcome {
        let (reader, writer) = (&self.reader.types[reader_id], &self.writer.types[writer_id]);
        match (&reader.kind, &writer.kind) {
            (_, Kind::Union(branches)) => branches.iter().try_for_each(|&id| self.visit((reader_id, id))),
            (Kind::Union(branches), _) => self.any_branch(branches, writer_id),
            (reader, writer) if !matches(reader, writer) => self.mismatch(reader, writer),
            (Kind::Array(reader), Kind::Array(writer)) => {
                self.visit((*reader, *writer)).map_err(|refusal| refusal.within("[]"))
            }
            (Kind::Map(reader), Kind::Map(writer)) => {
                self.visit((*reader, *writer)).map_err(|refusal| refusal.within("*"))
            }
            (Kind::Record { fields, .. }, Kind::Record { fields: written, .. }) => {
                self.fields(fields, written)
            }
            (Kind::Enum { symbols, default: None, .. }, Kind::Enum { symbols: written, .. }) => {
                self.symbols(symbols, written)
            }
            (Kind::Fixed { size, .. }, Kind::Fixed { size: written, .. }) if size != written => {
                refuse(self.direction.changes("the size", size, written))
            }
            _ => self.scales(reader, writer),
        }
    }
}

impl Resolution<'_> {
    fn any_branch(&mut self, branches: &[TypeId], writer_id: TypeId) -> Outcome {
        let (types, written) = (&self.reader.types, &self.writer.types[writer_id].kind);
        let mut closest = None;
        for &branch in branches.iter().filter(|&&branch| matches(&types[branch].kind, written)) {
            match self.visit((branch, writer_id)) {
                Ok(()) => return Ok(()),
                refusal => closest.get_or_insert(refusal),
            };
        }
        closest.unwrap_or_else(|| {
            let (reader, writer) = (self.direction.reader(), self.direction.writer());
            refuse(format!("{writer} writes {written}, for which {reader}'s union has no branch"))
        })
    }

    fn mismatch(&self, read: &Kind, written: &Kind) -> Outcome {
        let (reader, writer) = (self.direction.reader(), self.direction.writer());
        let renamed = std::mem::discriminant(read) == std::mem::discriminant(written);
        let hint = if renamed { " without an alias" } else { "" };
        refuse(format!("{writer} writes {written}, which {reader} cannot read as {read}{hint}"))
    }

    fn fields(&mut self, fields: &[Field], written: &[Field]) -> Outcome {
        let written: HashMap<_, _> = written.iter().map(|field| (&field.name, field.type_id)).collect();
        let (reader, writer) = (self.direction.reader(), self.direction.writer());
        fields.iter().try_for_each(|field| {
            let aliases = field.aliases.iter().filter(|&alias| *alias != field.name);
            let mut sources = [&field.name].into_iter().chain(aliases).filter_map(|name| written.get(name));
            match (sources.next(), sources.next()) {
                (Some(&source), None) => self.visit((field.type_id, source)),
                (Some(_), Some(_)) => refuse(format!("with its aliases, matches two fields of {writer}")),
                (None, _) if field.default.is_some() => Ok(()),
                (None, _) => refuse(format!("{writer} lacks this field, and {reader} gives it no default")),
            }
            .map_err(|refusal| refusal.within(&field.name))
        })
    }

    fn symbols(&self, symbols: &[String], written: &[String]) -> Outcome {
        let known: HashSet<_> = symbols.iter().collect();
        let Some(unknown) = written.iter().find(|symbol| !known.contains(symbol)) else { return Ok(()) };
        let (reader, writer) = (self.direction.reader(), self.direction.writer());
        refuse(format!(
            "{writer} writes the symbol {unknown}, which {reader} lacks, and its enum has no default"
        ))
    }

    /// The same bytes under another scale are another number.
    fn scales(&self, reader: &Type, writer: &Type) -> Outcome {
        match (reader.logical, writer.logical) {
            (Some(Logical::Decimal { scale, .. }), Some(Logical::Decimal { scale: written, .. }))
                if scale != written =>
            {
                refuse(self.direction.changes("the decimal's scale", scale, written))
            }
            _ => Ok(()),
        }
    }
}

/// Whether the reader's type is the writer's, or one that the writer's is promoted to. Parts are not compared.
fn matches(reader: &Kind, writer: &Kind) -> bool {
    use Kind::*;
    match (reader, writer) {
        (Long, Int) | (Float, Int | Long) | (Double, Int | Long | Float) => true,
        (Bytes, String) | (String, Bytes) => true,
        (Record { name, .. }, Record { name: written, .. })
        | (Enum { name, .. }, Enum { name: written, .. })
        | (Fixed { name, .. }, Fixed { name: written, .. }) => {
            unqualified(name) == unqualified(written) || name.aliases.contains(&written.full)
        }
        _ => std::mem::discriminant(reader) == std::mem::discriminant(writer),
    }
}

fn unqualified(name: &Name) -> &str {
    name.full.rsplit_once('.').map_or(&name.full, |(_, last)| last)
}
