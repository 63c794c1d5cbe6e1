//! Compiles an Avro definition for the ordinary JSON that Pulsar's clients write under it.

use chrono::{NaiveDateTime, NaiveTime};
use foldhash::{HashMap, HashSet};
use jsonschema::formats;

use super::explain::Declared;
use super::plan::{
    ANYTHING, Check, Count, NOTHING, Names, Node, NodeId, NumberRule, ObjectRule, Plan, Rule, Rules,
    StringRule, Whole, alternatives,
};
use super::scanner::Kind as Json;
use crate::schema::avro::{AvroSchema, Field, Kind, Logical, Type, TypeId};
use crate::validate::{Reason, Strictness};

const INT: std::ops::RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;
const LONG: std::ops::RangeInclusive<i64> = i64::MIN..=i64::MAX;
const MILLIS_IN_A_DAY: i64 = 86_400_000;

/// The kinds of value that a type allows, each with its rule.
type Forms = Vec<(Json, Rule)>;

pub fn compile(schema: &AvroSchema, strictness: Strictness) -> (Plan, Declared) {
    let mut nodes = Node::constants();
    let first = nodes.len();
    nodes.resize(first + schema.types.len(), nodes[NOTHING].clone());
    let mut compiler = Compiler {
        schema,
        lenient: strictness == Strictness::Lenient,
        nodes,
        first,
        declared: Declared::default(),
        closed: HashMap::default(),
    };
    // A union takes the rules of its branches, which are never unions themselves.
    let (unions, others): (Vec<_>, Vec<_>) =
        (0..schema.types.len()).partition(|id| matches!(schema.types[*id].kind, Kind::Union(_)));
    for id in others.into_iter().chain(unions) {
        compiler.nodes[first + id] = compiler.node(&schema.types[id]);
        if let Kind::Record { fields, .. } = &schema.types[id].kind
            && compiler.lenient
        {
            compiler.closed.insert(id, compiler.members(fields, NOTHING).into_rule());
        }
    }
    (Plan { nodes: compiler.nodes, root: first + schema.root }, compiler.declared)
}

struct Compiler<'a> {
    schema: &'a AvroSchema,
    lenient: bool,
    nodes: Vec<Node>,
    /// The node of the first type. The others follow in order.
    first: NodeId,
    declared: Declared,
    /// For a record that allows undeclared fields, the rule that does not.
    closed: HashMap<TypeId, Rule>,
}

impl Compiler<'_> {
    fn node(&mut self, definition: &Type) -> Node {
        let expected = self.describe(definition);
        let mut forms = self.declared_forms(definition, &expected);
        if self.lenient {
            forms.extend(self.loose_forms(definition, &expected));
        }
        Node { rules: rules(&forms), expected }
    }

    fn describe(&self, definition: &Type) -> String {
        match &definition.kind {
            Kind::Fixed { size, .. } => format!("{size} bytes"),
            Kind::Enum { name, .. } => format!("a symbol of {}", name.full),
            Kind::Record { name, .. } => format!("a record {}", name.full),
            Kind::Union(branches) => {
                alternatives(branches.iter().map(|id| &self.nodes[self.first + id].expected))
            }
            other => other.to_string(),
        }
    }

    fn declared_forms(&mut self, definition: &Type, expected: &str) -> Forms {
        let integer =
            |range, expected| vec![(Json::Number, NumberRule::of_type(Whole::ByValue, range, expected))];
        match (&definition.kind, definition.logical) {
            (Kind::Null, _) => vec![(Json::Null, Rule::Always)],
            (Kind::Boolean, _) => vec![(Json::True, Rule::Always), (Json::False, Rule::Always)],
            (_, Some(Logical::TimeMillis)) => {
                integer(0..=MILLIS_IN_A_DAY - 1, "a time of day in milliseconds")
            }
            (_, Some(Logical::TimeMicros)) => {
                integer(0..=1000 * MILLIS_IN_A_DAY - 1, "a time of day in microseconds")
            }
            (Kind::Int, _) => integer(INT, expected),
            (Kind::Long, _) => integer(LONG, expected),
            // Python has only doubles, and writes them under either type.
            (Kind::Float, _) if !self.lenient => {
                vec![(Json::Number, NumberRule::of_magnitude(3.402_823_567e38, expected))]
            }
            (Kind::Float | Kind::Double, _) => {
                vec![(Json::Number, NumberRule::of_magnitude(f64::MAX, expected))]
            }
            (Kind::String, Some(Logical::Uuid)) => vec![format(formats::is_valid_uuid, "a UUID")],
            (Kind::String | Kind::Bytes, _) => vec![(Json::String, Rule::Always)],
            (Kind::Fixed { size, .. }, _) => vec![characters(*size)],
            (Kind::Enum { symbols, .. }, _) => {
                vec![(
                    Json::String,
                    StringRule::among(symbols.iter().map(String::as_str), Reason::OutOfRange),
                )]
            }
            (Kind::Array(items), _) => {
                vec![(Json::Array, Rule::array(Vec::new(), self.first + items, Count::ANY))]
            }
            (Kind::Map(values), _) => {
                vec![(Json::Object, ObjectRule::new([], self.first + values).into_rule())]
            }
            (Kind::Record { fields, .. }, _) => vec![(Json::Object, self.record(fields))],
            (Kind::Union(branches), _) => self.union(branches),
        }
    }

    fn union(&self, branches: &[TypeId]) -> Forms {
        let nodes = || branches.iter().map(|id| &self.nodes[self.first + id]);
        // A wrong record fails at its first undeclared key only if it is closed, so those are tried first.
        let closed = branches.iter().filter_map(|id| self.closed.get(id));
        let several = closed.clone().nth(1).is_some();
        let closed = closed.filter(|_| several).map(|record| (Json::Object, record.clone()));
        closed.chain(nodes().flat_map(|node| Json::ALL.map(|kind| (kind, node.rule(kind).clone())))).collect()
    }

    /// What else stock clients write for this type.
    fn loose_forms(&mut self, definition: &Type, expected: &str) -> Forms {
        let nil = (Json::Null, Rule::Always);
        let mut forms = match (&definition.kind, definition.java_class.as_deref()) {
            (Kind::Int, Some("java.lang.Character")) => vec![characters(1)],
            (Kind::Float | Kind::Double, _) => {
                let words = Check::Among(Names::new(["NaN", "Infinity", "-Infinity"]), Reason::WrongType);
                let quoted = StringRule::rule(Count::ANY, vec![(words, expected.into())]);
                vec![(Json::NonFinite, Rule::Always), (Json::String, quoted)]
            }
            (Kind::String, Some("java.math.BigDecimal" | "java.math.BigInteger")) => {
                vec![(Json::Number, Rule::Always)]
            }
            (Kind::Enum { .. }, _) => {
                vec![(Json::Number, NumberRule::of_type(Whole::ByValue, LONG, expected))]
            }
            (Kind::Bytes | Kind::Map(_), _) => vec![nil],
            (Kind::Fixed { size, .. }, _) => {
                vec![characters(size.div_ceil(3).saturating_mul(4)), self.integers(-128..=255, *size, *size)]
            }
            (Kind::Array(_), Some("[C")) => vec![nil, (Json::String, Rule::Always)],
            (Kind::Array(items), _) => [nil].into_iter().chain(self.keyed_map(*items)).collect(),
            (Kind::Record { name, fields }, _) if fields.is_empty() && is_of_the_jdk(&name.full) => {
                Json::ALL.map(|kind| (kind, Rule::Always)).into()
            }
            _ => Vec::new(),
        };
        forms
            .extend(definition.logical.into_iter().flat_map(|logical| self.logical_forms(logical, expected)));
        forms
    }

    fn logical_forms(&mut self, logical: Logical, expected: &str) -> Forms {
        let moment = || format(is_moment, "a number or an ISO 8601 date and time");
        match logical {
            Logical::Decimal { .. } | Logical::BigDecimal => vec![(Json::Number, Rule::Always)],
            Logical::Uuid => vec![format(formats::is_valid_uuid, "a UUID")],
            Logical::Date => {
                let is_date = |text: &str| formats::is_valid_date(text) || is_moment(text);
                vec![format(is_date, "a number or an ISO 8601 date"), self.integers(INT, 3, 3)]
            }
            Logical::TimeMillis | Logical::TimeMicros => {
                let is_time = |text: &str| {
                    text.parse::<NaiveTime>().is_ok() || formats::is_valid_time(text) || is_moment(text)
                };
                vec![format(is_time, "a number or an ISO 8601 time"), self.integers(INT, 2, 4)]
            }
            // Java writes an Instant as decimal seconds.
            Logical::Timestamp(_) => {
                vec![(Json::Number, NumberRule::of_type(Whole::NotRequired, LONG, expected)), moment()]
            }
            Logical::LocalTimestamp(_) => vec![moment(), self.integers(INT, 5, 7)],
            Logical::Duration => Vec::new(),
        }
    }

    fn members(&self, fields: &[Field], others: NodeId) -> ObjectRule {
        let members = fields.iter().map(|field| {
            let required = field.default.is_none() && !self.allows(field.type_id, &Kind::Null);
            (field.name.as_str(), self.first + field.type_id, required)
        });
        ObjectRule::new(members, others)
    }

    fn record(&mut self, fields: &[Field]) -> Rule {
        let mut rule = self.members(fields, if self.lenient { ANYTHING } else { NOTHING });
        fields.iter().for_each(|field| self.declared.add(&field.name));
        if self.lenient {
            let other_names = self.other_names(fields);
            other_names.iter().for_each(|(name, _)| self.declared.add(name));
            let names = Names::new(other_names.iter().map(|(name, _)| name.as_str()));
            rule.other_names = Some((names, other_names.iter().map(|(_, field)| *field).collect()));
        }
        rule.into_rule()
    }

    /// Each field's name in lower case, and a boolean's bean name, unless two fields would share one.
    fn other_names(&self, fields: &[Field]) -> Vec<(String, usize)> {
        let (mut names, mut shared) = (HashMap::default(), HashSet::default());
        for (index, field) in fields.iter().enumerate() {
            if names.insert(field.name.to_lowercase(), index).is_some() {
                shared.insert(field.name.to_lowercase());
            }
        }
        for (index, field) in
            fields.iter().enumerate().filter(|(_, field)| self.allows(field.type_id, &Kind::Boolean))
        {
            if let Some(bean) = field
                .name
                .strip_prefix("is")
                .filter(|bean| bean.starts_with(|next: char| !next.is_lowercase()))
            {
                names.entry(bean.to_lowercase()).or_insert(index);
            }
        }
        names.into_iter().filter(|(name, _)| !shared.contains(name)).collect()
    }

    /// Whether the type is `kind`, or a union with it.
    fn allows(&self, id: TypeId, kind: &Kind) -> bool {
        match &self.schema.types[id].kind {
            Kind::Union(branches) => branches.iter().any(|id| self.schema.types[*id].kind == *kind),
            single => single == kind,
        }
    }

    /// Java declares a map whose keys are not strings as an array of pairs, yet writes it as an object.
    fn keyed_map(&mut self, items: TypeId) -> Option<(Json, Rule)> {
        let Kind::Record { name, fields } = &self.schema.types[items].kind else { return None };
        let [key, value] = fields.as_slice() else { return None };
        if !name.full.starts_with("org.apache.avro.reflect.Pair") {
            return None;
        }
        let mut rule = ObjectRule::new([], self.first + value.type_id);
        let key = &self.schema.types[key.type_id];
        rule.keys = match (&key.kind, key.logical) {
            _ if key.java_class.as_deref() == Some("java.lang.Character") => self.helper(characters(1)),
            (Kind::Int, None) => self.helper(format(|key| key.parse::<i32>().is_ok(), "an int")),
            (Kind::Long, None) => self.helper(format(|key| key.parse::<i64>().is_ok(), "a long")),
            (Kind::Enum { .. } | Kind::String, _) => self.first + fields[0].type_id,
            _ => ANYTHING,
        };
        Some((Json::Object, rule.into_rule()))
    }

    fn integers(&mut self, range: std::ops::RangeInclusive<i64>, least: usize, most: usize) -> (Json, Rule) {
        let item = self.helper((Json::Number, NumberRule::of_type(Whole::ByValue, range, "an integer")));
        (Json::Array, Rule::array(Vec::new(), item, Count::between(least, most)))
    }

    fn helper(&mut self, form: (Json, Rule)) -> NodeId {
        self.nodes.push(Node { expected: form.0.name().into(), rules: rules(&[form]) });
        self.nodes.len() - 1
    }
}

fn rules(forms: &[(Json, Rule)]) -> Rules {
    Json::ALL.map(|kind| Rule::any(forms.iter().filter(|form| form.0 == kind).map(|form| form.1.clone())))
}

fn characters(count: usize) -> (Json, Rule) {
    (Json::String, StringRule::rule(Count::between(count, count), Vec::new()))
}

fn format(is_valid: fn(&str) -> bool, expected: &str) -> (Json, Rule) {
    (Json::String, StringRule::rule(Count::ANY, vec![(Check::Format(is_valid), expected.into())]))
}

/// .NET leaves out the offset of a time whose zone it does not know.
fn is_moment(text: &str) -> bool {
    formats::is_valid_datetime(text) || text.parse::<NaiveDateTime>().is_ok()
}

/// Avro sees no fields in such a class, and Jackson writes it in a form of its own.
fn is_of_the_jdk(class: &str) -> bool {
    class.starts_with("java.") || class.starts_with("javax.")
}
