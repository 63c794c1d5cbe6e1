//! Reads a schema from disk, with the files beside it that it refers to.

use std::path::Path;

use anyhow::Context;

use crate::schema::{Format, Source};
use crate::validate::Compiled;

pub fn load(path: &Path, format: Format, message: Option<&str>) -> anyhow::Result<Compiled> {
    let content = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let source = Source { message: message.map(str::to_owned), ..Source::new(format, name, content) };
    Ok(Compiled::from_source(&source)?)
}
