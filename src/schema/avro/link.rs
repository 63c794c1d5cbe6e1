//! Joins the types of a definition into a graph, by their names.

use std::collections::{BTreeMap, HashMap};

use apache_avro::Schema;
use serde_json::Value;

use super::{AvroSchema, Field, Kind, Name, Type, TypeId, outline};
use crate::schema::SchemaError;
use crate::schema::limits::NameBudget;

#[derive(Default)]
pub(super) struct Linker {
    types: Vec<Type>,
    /// What each type is to the rules for unions.
    outlines: Vec<Schema>,
    named: HashMap<String, TypeId>,
    unnamed: HashMap<Type, TypeId>,
    /// Names that are in use, but whose definition has not ended yet.
    undefined: BTreeMap<TypeId, String>,
    budget: NameBudget,
}

impl Linker {
    pub(super) fn add(&mut self, written: &Value, namespace: &str) -> Result<TypeId, SchemaError> {
        match written.get("type").unwrap_or(written) {
            Value::String(keyword) => match keyword.as_str() {
                "record" | "error" | "enum" | "fixed" if written.is_object() => {
                    self.add_named(keyword, written, namespace)
                }
                "array" | "map" if written.is_object() => self.add_unnamed(keyword, written, namespace),
                name if primitive(name).is_some() => self.add_unnamed(keyword, written, namespace),
                name => self.refer(name, namespace),
            },
            Value::Array(branches) => self.add_union(branches, namespace),
            inner @ Value::Object(_) if written.get("type").is_some() => self.add(inner, namespace),
            _ => Err(SchemaError::new("a type must be a name, a list, or an object with a `type`")),
        }
    }

    pub(super) fn finish(self, root: TypeId) -> Result<AvroSchema, SchemaError> {
        match self.undefined.values().next() {
            Some(name) => Err(SchemaError {
                missing_import: Some(name.clone()),
                ..SchemaError::new(format!("the type `{name}` is not defined"))
            }),
            None => Ok(AvroSchema { types: self.types, root }),
        }
    }

    fn add_unnamed(&mut self, keyword: &str, written: &Value, space: &str) -> Result<TypeId, SchemaError> {
        let outline = outline::parse(keyword, written)?;
        let kind = match primitive(keyword) {
            Some(kind) => kind,
            None if keyword == "array" => Kind::Array(self.add(&written["items"], space)?),
            None => Kind::Map(self.add(&written["values"], space)?),
        };
        Ok(self.intern(annotated(kind, written, &outline), outline))
    }

    fn add_union(&mut self, branches: &[Value], namespace: &str) -> Result<TypeId, SchemaError> {
        let ids = branches.iter().map(|branch| self.add(branch, namespace)).collect::<Result<Vec<_>, _>>()?;
        let outline = outline::union(ids.iter().map(|&id| self.outlines[id].clone()).collect())?;
        Ok(self.intern(plain(Kind::Union(ids)), outline))
    }

    fn add_named(&mut self, keyword: &str, written: &Value, enclosing: &str) -> Result<TypeId, SchemaError> {
        let Some(short) = written["name"].as_str() else {
            return Err(SchemaError::new(format!("the {keyword} has no `name`")));
        };
        let full = self.qualify(short, written["namespace"].as_str().unwrap_or(enclosing))?;
        let outline = outline::parse(keyword, written).map_err(|error| error.about(format!("`{full}`")))?;
        let id = self.id_of(&full)?;
        let namespace = full.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let aliases = texts(&written["aliases"]).map(|alias| self.qualify(&alias, namespace));
        let name = Name { aliases: aliases.collect::<Result<_, _>>()?, full: full.clone() };
        let kind = match keyword {
            "fixed" => Kind::Fixed { name, size: written["size"].as_u64().unwrap_or_default() as usize },
            "enum" => enumeration(name, written),
            _ => Kind::Record { name, fields: self.fields(written, namespace)? },
        };
        let definition = annotated(kind, written, &outline);
        if self.undefined.remove(&id).is_some() {
            self.types[id] = definition;
        } else if !same_encoding(&self.types[id].kind, &definition.kind) {
            return Err(SchemaError::new(format!("the type `{full}` has two different definitions")));
        }
        Ok(id)
    }

    fn fields(&mut self, record: &Value, namespace: &str) -> Result<Vec<Field>, SchemaError> {
        let mut fields = Vec::new();
        for field in record["fields"].as_array().into_iter().flatten() {
            let name = field["name"].as_str().unwrap_or_default();
            let added = self.add(&field["type"], namespace);
            fields.push(Field {
                name: name.into(),
                aliases: texts(&field["aliases"]).collect(),
                type_id: added.map_err(|error| error.about(format!("field `{name}`")))?,
                default: field.get("default").cloned(),
            });
        }
        Ok(fields)
    }

    /// Like Java, falls back to a type that has no namespace.
    fn refer(&mut self, name: &str, namespace: &str) -> Result<TypeId, SchemaError> {
        let full = self.qualify(name, namespace)?;
        match self.named.get(&full).or_else(|| self.named.get(name)) {
            Some(&id) => Ok(id),
            None => self.id_of(&full),
        }
    }

    fn id_of(&mut self, full: &str) -> Result<TypeId, SchemaError> {
        if let Some(&id) = self.named.get(full) {
            return Ok(id);
        }
        let id = self.types.len();
        self.types.push(plain(Kind::Null));
        self.outlines.push(outline::reference(id)?);
        self.named.insert(full.into(), id);
        self.undefined.insert(id, full.into());
        Ok(id)
    }

    fn intern(&mut self, unnamed: Type, outline: Schema) -> TypeId {
        *self.unnamed.entry(unnamed).or_insert_with_key(|unnamed| {
            self.types.push(unnamed.clone());
            self.outlines.push(outline);
            self.types.len() - 1
        })
    }

    fn qualify(&mut self, name: &str, namespace: &str) -> Result<String, SchemaError> {
        let full = if name.contains('.') || namespace.is_empty() {
            name.strip_prefix('.').unwrap_or(name).to_owned()
        } else {
            format!("{namespace}.{name}")
        };
        self.budget.spend(full.len())?;
        Ok(full)
    }
}

fn primitive(keyword: &str) -> Option<Kind> {
    Some(match keyword {
        "null" => Kind::Null,
        "boolean" => Kind::Boolean,
        "int" => Kind::Int,
        "long" => Kind::Long,
        "float" => Kind::Float,
        "double" => Kind::Double,
        "bytes" => Kind::Bytes,
        "string" => Kind::String,
        _ => return None,
    })
}

fn enumeration(name: Name, written: &Value) -> Kind {
    let symbols: Vec<String> = texts(&written["symbols"]).collect();
    let default = symbols.iter().find(|&symbol| written["default"] == *symbol).cloned();
    Kind::Enum { name, symbols, default }
}

fn plain(kind: Kind) -> Type {
    Type { kind, logical: None, java_class: None }
}

fn annotated(kind: Kind, written: &Value, outline: &Schema) -> Type {
    let java_class = written["java-class"].as_str().map(str::to_owned);
    Type { kind, logical: outline::logical(outline), java_class }
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

/// Python's client defines a type again at each use.
fn same_encoding(first: &Kind, again: &Kind) -> bool {
    match (first, again) {
        (Kind::Record { fields: first, .. }, Kind::Record { fields: again, .. }) => {
            first.len() == again.len()
                && first.iter().zip(again).all(|(a, b)| a.name == b.name && a.type_id == b.type_id)
        }
        (Kind::Enum { symbols: first, .. }, Kind::Enum { symbols: again, .. }) => first == again,
        (Kind::Fixed { size: first, .. }, Kind::Fixed { size: again, .. }) => first == again,
        _ => false,
    }
}
