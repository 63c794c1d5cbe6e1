//! JSON text, on its own or as an Avro definition describes it. Of a repeated key, the last counts.

mod scalar;

use std::borrow::Cow;

use cel::common::types::{CelList, CelMap, CelMapKey};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{Allowance, Decoded, Unreadable};
use crate::policy::rules::need::Need;
use crate::policy::rules::value::{self, Entries, Record, Value};
use crate::schema::avro::{self, AvroSchema, Type, TypeId};
use crate::validate::json::scanner::{Flaw, Kind, Scanner};

pub static UNTYPED: Decoder = Decoder { types: Vec::new(), records: Vec::new(), root: None };

#[derive(Debug, Default)]
pub struct Decoder {
    types: Vec<Type>,
    /// The fields of each type, which only a record has.
    records: Vec<Fields>,
    root: Option<TypeId>,
}

type Fields = HashMap<String, Field>;

#[derive(Debug)]
struct Field {
    type_id: TypeId,
    /// The JSON that a missing field stands for.
    default: String,
}

impl From<Flaw> for Unreadable {
    fn from(_: Flaw) -> Self {
        Self::NotJson
    }
}

impl Decoder {
    pub fn new(schema: &AvroSchema) -> Self {
        let field = |field: &avro::Field| {
            let default = field.default.clone().unwrap_or_default().to_string();
            (field.name.clone(), Field { type_id: field.type_id, default })
        };
        let fields = |of: &Type| match &of.kind {
            avro::Kind::Record { fields, .. } => fields.iter().map(field).collect(),
            _ => Fields::default(),
        };
        let records = schema.types.iter().map(fields).collect();
        Self { types: schema.types.clone(), records, root: Some(schema.root) }
    }

    pub fn decode<'a>(&'a self, payload: &'a [u8], need: &'a Need) -> Decoded<'a> {
        let text = simdutf8::basic::from_utf8(payload).map_err(|_| Unreadable::NotJson)?;
        self.document(text, self.root, need, &Allowance::default())
    }

    fn document<'a>(
        &'a self,
        text: &'a str,
        id: Option<TypeId>,
        need: &'a Need,
        allowance: &Allowance,
    ) -> Decoded<'a> {
        let scanner = Scanner::new(text).loose(self.root.is_some());
        let decoding = Decoding { decoder: self, scanner: &scanner, allowance };
        let (value, end) = decoding.value(id, scanner.start(), need)?;
        if text[end..].trim_ascii_start().is_empty() { Ok(value) } else { Err(Unreadable::NotJson) }
    }

    /// The type of a value of this kind. JSON does not say which branch of a union it is.
    fn narrow(&self, id: TypeId, kind: Kind) -> Option<TypeId> {
        use avro::Kind::*;
        let Union(branches) = &self.types[id].kind else { return Some(id) };
        let branches = branches.iter().copied().filter(|&id| self.types[id].kind != Null);
        let fits = |id: &TypeId| match &self.types[*id].kind {
            Record { .. } | Map(_) => kind == Kind::Object,
            Array(_) => kind == Kind::Array,
            Int | Long | Float | Double => kind == Kind::Number,
            _ => kind == Kind::String,
        };
        only(branches.clone()).or_else(|| only(branches.filter(fits))).filter(|_| kind != Kind::Null)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// Whether a stock client writes the field `name` under this other key.
fn stands_for(key: &str, name: &str) -> bool {
    key.eq_ignore_ascii_case(name)
        || name.strip_prefix("is").is_some_and(|rest| key.eq_ignore_ascii_case(rest))
}

/// A value, and the position after it.
type Scanned<'a> = Result<(Value<'a>, usize), Unreadable>;

struct Decoding<'s, 'a> {
    decoder: &'a Decoder,
    scanner: &'s Scanner<'a>,
    allowance: &'s Allowance,
}

/// What the definition says of an object's members.
#[derive(Clone, Copy, Default)]
struct Members<'a> {
    fields: Option<&'a Fields>,
    /// The type of a map's values.
    values: Option<TypeId>,
}

impl<'a> Members<'a> {
    fn field(self, name: &str) -> Option<&'a Field> {
        self.fields?.get(name)
    }

    fn type_of(self, name: &str) -> Option<TypeId> {
        self.field(name).map(|field| field.type_id).or(self.values)
    }
}

impl<'a> Decoding<'_, 'a> {
    fn value(&self, id: Option<TypeId>, at: usize, need: &'a Need) -> Scanned<'a> {
        self.allowance.count()?;
        let kind = self.scanner.kind(at)?;
        let id = id.and_then(|id| self.decoder.narrow(id, kind));
        let declared = id.map(|id| &self.decoder.types[id]);
        match (kind, declared.map(|declared| &declared.kind)) {
            (Kind::Object, declared) => {
                let members = match declared {
                    Some(avro::Kind::Map(values)) => Members { fields: None, values: Some(*values) },
                    _ => Members { fields: id.map(|id| &self.decoder.records[id]), values: None },
                };
                self.allowance.nested(|| match need.every() {
                    Some(every) => self.all_members(members, at, need, every),
                    None => self.named_members(members, at, need),
                })
            }
            (Kind::Array, Some(avro::Kind::Array(item))) => self.items(Some(*item), at, need),
            (Kind::Array, _) if declared.is_none_or(|it| it.logical.is_none()) => self.items(None, at, need),
            _ => scalar::read(self.scanner, at, kind, declared),
        }
    }

    fn items(&self, id: Option<TypeId>, at: usize, need: &'a Need) -> Scanned<'a> {
        let need = need.every().filter(|need| !need.is_empty());
        let mut items = Vec::new();
        let each = |at| {
            let (item, end) = match need {
                Some(need) => self.value(id, at, need)?,
                None => (self.allowance.count().map(|()| value::null())?, self.scanner.skip(at)?),
            };
            items.push(item);
            Ok(end)
        };
        let end = self.allowance.nested(|| self.scanner.each_item(at, each))?;
        Ok((Box::new(CelList::from(items)), end))
    }

    fn named_members(&self, members: Members<'a>, at: usize, need: &'a Need) -> Scanned<'a> {
        // For each name, where its value starts, and whether the key there is the name itself.
        let mut found: SmallVec<[Option<(usize, bool)>; 8]> = smallvec::smallvec![None; need.fields.len()];
        let end = self.scanner.each_member(at, |key, at| {
            let key = key.decode();
            for ((name, _), place) in need.fields.iter().zip(&mut found) {
                if key == *name {
                    *place = Some((at, true));
                } else if members.fields.is_some() && stands_for(&key, name) && !place.is_some_and(|it| it.1)
                {
                    let is_stand_in = members.field(name).is_some() && members.field(&key).is_none();
                    *place = is_stand_in.then_some((at, false)).or(*place);
                }
            }
            self.scanner.skip(at)
        })?;
        let mut record = Record::default();
        for ((name, need), place) in need.fields.iter().zip(found) {
            match (place, members.field(name)) {
                (Some((at, _)), field) => {
                    record.add(name, self.value(field.map(|it| it.type_id).or(members.values), at, need)?.0);
                }
                (None, Some(field)) => record.add(name, self.missing(field, need)?),
                (None, None) => {}
            }
        }
        Ok((Box::new(record), end))
    }

    fn all_members(&self, members: Members<'a>, at: usize, need: &'a Need, every: &'a Need) -> Scanned<'a> {
        let mut entries = Entries::new();
        let mut stood_in = HashSet::default();
        let end = self.scanner.each_member(at, |key, at| {
            let mut name = key.decode();
            let fields = members.fields.filter(|fields| !fields.contains_key(&*name));
            match fields.and_then(|fields| fields.keys().filter(|own| stands_for(&name, own)).min()) {
                Some(own) if stood_in.contains(&**own) || !entries.contains_key(&CelMapKey::from(&**own)) => {
                    stood_in.insert(own.as_str());
                    name = Cow::Borrowed(own);
                }
                _ => _ = stood_in.remove(&*name),
            }
            let (value, end) = self.value(members.type_of(&name), at, need.member(&name).unwrap_or(every))?;
            entries.insert(CelMapKey::String(name.into()), value);
            Ok::<_, Unreadable>(end)
        })?;
        for (name, field) in members.fields.into_iter().flatten() {
            if let std::collections::hash_map::Entry::Vacant(entry) = entries.entry(name.as_str().into()) {
                entry.insert(self.missing(field, need.member(name).unwrap_or(every))?);
            }
        }
        Ok((Box::new(CelMap::from(entries)), end))
    }

    fn missing(&self, field: &'a Field, need: &'a Need) -> Decoded<'a> {
        self.decoder.document(&field.default, Some(field.type_id), need, self.allowance)
    }
}
