//! What the fuzz targets share.

pub mod json;
#[path = "../../tests/binary/oracle/mod.rs"]
pub mod oracle;

use std::sync::OnceLock;

use fastrand::Rng;
use schemagate::schema::{Format, Source};
use schemagate::validate::{Compiled, Strictness};

/// The fuzzer's bytes as a choice of schema and of sample, and an edit to that sample.
///
/// Starting from something valid reaches deep code sooner than starting from nothing.
pub struct Input<'a> {
    pub schema: u8,
    pub sample: u8,
    at: u16,
    removed: u8,
    inserted: &'a [u8],
}

impl<'a> Input<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        let (&[schema, sample, low, high, removed], inserted) =
            data.split_first_chunk().unwrap_or((&[0; 5], &[]));
        Self { schema, sample, at: u16::from_le_bytes([low, high]), removed, inserted }
    }

    pub fn rng(&self) -> Rng {
        Rng::with_seed(self.sample.into())
    }

    /// Removing 255 bytes removes all, so that any bytes at all can be reached.
    pub fn edit(&self, sample: &[u8]) -> Vec<u8> {
        if self.removed == u8::MAX {
            return self.inserted.into();
        }
        let (before, after) = sample.split_at(usize::from(self.at) % (sample.len() + 1));
        [before, self.inserted, after.get(self.removed.into()..).unwrap_or_default()].concat()
    }
}

/// One generated case for each value of [`Input::schema`], made on first use.
pub struct Cases<T>([OnceLock<T>; 256], fn(&mut Rng) -> T);

impl<T> Cases<T> {
    pub const fn new(generate: fn(&mut Rng) -> T) -> Self {
        Self([const { OnceLock::new() }; 256], generate)
    }

    pub fn get(&self, input: &Input<'_>) -> &T {
        self.0[usize::from(input.schema)].get_or_init(|| self.1(&mut Rng::with_seed(input.schema.into())))
    }
}

/// A definition is refused with a cause, or gives validators under which strict implies lenient.
pub fn use_definition(format: Format, content: Vec<u8>, payload: &[u8]) {
    let compiled = match Compiled::from_source(&Source::new(format, "fuzzed", content)) {
        Ok(compiled) => compiled,
        Err(error) => return assert!(!error.cause.is_empty()),
    };
    let passes = |strictness| compiled.validator(strictness).is_ok_and(|it| it.check(payload).is_ok());
    let (lenient, strict) = (passes(Strictness::Lenient), passes(Strictness::Strict));
    // Under `not`, asserting a format can let more pass.
    assert!(lenient || !strict || matches!(format, Format::JsonSchema | Format::Pulsar));
}
