//! A token or password from a file, which can be read again.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;

/// Clones share the value, so a reload reaches them all.
#[derive(Clone)]
pub struct Secret(Arc<(PathBuf, ArcSwap<String>)>);

impl Secret {
    pub fn load(file: PathBuf) -> anyhow::Result<Self> {
        let value = ArcSwap::from_pointee(read(&file)?);
        Ok(Self(Arc::new((file, value))))
    }

    pub fn reload(&self) -> anyhow::Result<()> {
        self.0.1.store(read(&self.0.0)?.into());
        Ok(())
    }

    pub fn expose(&self) -> Arc<String> {
        self.0.1.load_full()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the secret in {}", self.0.0.display())
    }
}

fn read(file: &Path) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    ensure!(!secret.is_empty(), "{} is empty", file.display());
    Ok(secret.into())
}
