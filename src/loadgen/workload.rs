//! What the load client sends: a schema, and pools of valid and invalid payloads.

use std::path::Path;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::json;

use super::generate::Generator;
use crate::schema::pulsar::PulsarSchema;
use crate::schema::{Definition, Format, Source};
use crate::validate::{Compiled, Strictness};

/// Enough distinct messages that no branch predictor learns them.
const POOL_MESSAGES: usize = 2048;
const POOL_BYTES: usize = 4 << 20;
const SEED: u64 = 1;

pub struct Schema {
    /// The root file.
    pub source: Source,
    pub compiled: Compiled,
}

impl Schema {
    pub fn new(source: Source) -> anyhow::Result<Self> {
        Ok(Self { compiled: Compiled::from_source(&source)?, source })
    }

    /// As a Pulsar producer declares it.
    pub fn for_pulsar(&self) -> anyhow::Result<PulsarSchema> {
        let (type_name, text) = match (self.source.format, self.compiled.definition()) {
            (Format::Pulsar, _) => return Ok(PulsarSchema::from_document(&self.source.content)?),
            (_, Definition::JsonSchema(schema)) => ("JSON", schema.root.to_string()),
            (_, Definition::Protobuf(root)) => {
                let definition = json!({
                    "fileDescriptorSet": BASE64_STANDARD.encode(root.parent_pool().encode_to_vec()),
                    "rootMessageTypeName": root.full_name(),
                    "rootFileDescriptorName": root.parent_file().name(),
                });
                ("PROTOBUF_NATIVE", definition.to_string())
            }
            _ => ("AVRO", encoding_rs::UTF_8.decode(&self.source.content).0.into()),
        };
        let schema = PulsarSchema::from_text(type_name, &text, Default::default())?;
        schema
            .definition()
            .context("a Pulsar schema must be one file: make it a contract, with --schemaless")?;
        Ok(schema)
    }
}

pub struct Workload {
    pub schema: Option<Schema>,
    /// Never empty.
    pub valid: Vec<Bytes>,
    /// Empty unless they were asked for.
    pub invalid: Vec<Bytes>,
}

impl Workload {
    /// Makes up valid messages, no more than `needed`, whose outermost arrays have `items` each.
    pub fn generate(schema: Schema, items: Option<usize>, needed: u64) -> anyhow::Result<Self> {
        let count = needed.clamp(1, POOL_MESSAGES as u64) as usize;
        let valid = Generator::new(&schema.compiled, items, SEED).valid(count, POOL_BYTES)?;
        Ok(Self { schema: Some(schema), valid, invalid: Vec::new() })
    }

    /// Takes payloads that must be valid, each with a name for errors.
    pub fn given(schema: Option<Schema>, payloads: Vec<(String, Bytes)>) -> anyhow::Result<Self> {
        ensure!(!payloads.is_empty(), "the files hold no payloads");
        if let Some(schema) = &schema {
            let validator = schema.compiled.validator(Strictness::Lenient)?;
            for (name, payload) in &payloads {
                validator.check(payload).with_context(|| format!("{name} is not valid"))?;
            }
        }
        let valid = payloads.into_iter().map(|(_, payload)| payload).collect();
        Ok(Self { schema, valid, invalid: Vec::new() })
    }

    /// Adds a damaged copy of each valid message.
    pub fn with_invalid(mut self) -> anyhow::Result<Self> {
        let schema =
            self.schema.as_ref().context("invalid messages are made from a schema: give --schema")?;
        let mut generator = Generator::new(&schema.compiled, None, SEED);
        let spoiled = self.valid.iter().take(POOL_MESSAGES).map(|payload| generator.spoil(payload));
        self.invalid = spoiled.collect::<Result<_, _>>()?;
        Ok(self)
    }

    /// Writes the schema, and each payload to a file of its own, for other tools to send.
    pub fn export(&self, folder: &Path) -> std::io::Result<()> {
        for (name, payloads) in [("valid", &self.valid), ("invalid", &self.invalid)] {
            std::fs::create_dir_all(folder.join(name))?;
            for (index, payload) in payloads.iter().enumerate() {
                std::fs::write(folder.join(name).join(format!("{index:04}")), payload)?;
            }
        }
        let mut sources = self.schema.iter().map(|schema| &schema.source);
        sources.try_for_each(|source| std::fs::write(folder.join(&source.name), &source.content))
    }
}
