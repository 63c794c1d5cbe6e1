//! The built-in schemas: an event, an order, and a list of orders, each in every encoding.

use serde_json::{Value, json};

use crate::schema::{Format, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Size {
    /// An event: about 60 bytes, or 100 as JSON
    Small,
    /// An order: about 500 bytes, or 900 as JSON
    Medium,
    /// A list of orders: about 23 KB, or 43 KB as JSON
    Large,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Encoding {
    Avro,
    /// Pulsar's JSON type, which has an Avro definition
    Json,
    JsonSchema,
    Protobuf,
}

impl Size {
    /// The length of the outermost arrays that gives the sample its size.
    pub fn items(self) -> Option<usize> {
        (self == Self::Large).then_some(47)
    }

    pub fn source(self, encoding: Encoding) -> Source {
        match encoding {
            Encoding::Avro => Source::new(Format::Avro, "schema.avsc", self.avro()),
            Encoding::Json => {
                let document = json!({"type": "JSON", "schema": self.avro(), "properties": {}});
                Source::new(Format::Pulsar, "schema.json", document.to_string())
            }
            Encoding::JsonSchema => Source::new(Format::JsonSchema, "schema.json", self.json_schema()),
            Encoding::Protobuf => Source {
                message: Some(["Event", "Order", "Orders"][self as usize].into()),
                ..Source::new(Format::Protobuf, "schema.proto", include_str!("all.proto"))
            },
        }
    }

    fn avro(self) -> String {
        self.pick(include_str!("small.avsc"), include_str!("medium.avsc"), |order| {
            let orders = json!({"name": "orders", "type": {"type": "array", "items": order}});
            json!({"type": "record", "name": "Orders", "fields": [orders]})
        })
    }

    fn json_schema(self) -> String {
        self.pick(include_str!("small.json"), include_str!("medium.json"), |mut order| {
            let draft = order.as_object_mut().and_then(|order| order.remove("$schema"));
            let properties = json!({"orders": {"type": "array", "items": order}});
            json!({"$schema": draft, "type": "object", "required": ["orders"], "properties": properties})
        })
    }

    fn pick(self, event: &str, order: &str, list_of: impl Fn(Value) -> Value) -> String {
        match self {
            Self::Small => event.into(),
            Self::Medium => order.into(),
            Self::Large => list_of(order.parse().expect("the sample is JSON")).to_string(),
        }
    }
}
