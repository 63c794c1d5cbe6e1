//! Named schemas, with eKuiper's rule for updates.

use super::contracts::{check_name, decode, encode, format_name};
use super::session::Session;
use super::versions::{Version, check_text};
use super::{Bound, ContractVersion, Error, Key, Kind, Store};
use crate::schema::compat::Strategy;
use crate::schema::{Format, Source};

const MAX_LABEL_BYTES: usize = 200;

#[derive(Debug, Clone)]
pub struct Named {
    pub source: Source,
    pub version: ContractVersion,
    pub strategy: Option<Strategy>,
}

#[derive(Debug, Clone)]
pub struct NamedUpload {
    /// With no `message`, it keeps that of the version before.
    pub source: Source,
    /// Free text, which must sort after the stored one unless both are empty.
    pub label: String,
    /// `None` keeps the one that is set.
    pub strategy: Option<Strategy>,
    pub may_update: bool,
}

impl Store {
    pub async fn named_schemas(&self, format: Format) -> Result<Vec<String>, Error> {
        let query = sqlx::query("SELECT DISTINCT name FROM versions WHERE kind = 'named' AND format = $1");
        self.read().await?.names(query.bind(format_name(format))).await
    }

    /// `None` asks for the latest revision.
    pub async fn named(&self, format: Format, name: &str, revision: Option<i64>) -> Result<Named, Error> {
        let key = Key::new(Kind::Named, name)?;
        let mut session = self.read().await?;
        let stored = find(&mut session, format, &key, revision).await?;
        Ok(Named {
            source: decode(&stored)?,
            version: stored.head.into(),
            strategy: session.strategy(&key).await?,
        })
    }

    pub async fn named_versions(&self, format: Format, name: &str) -> Result<Vec<ContractVersion>, Error> {
        let key = Key::new(Kind::Named, name)?;
        let mut session = self.read().await?;
        find(&mut session, format, &key, None).await?;
        Ok(session.heads(&key).await?.into_iter().map(Into::into).collect())
    }

    /// Tells whether the name is new.
    pub async fn upload_named(&self, name: &str, upload: NamedUpload, caller: &str) -> Result<bool, Error> {
        check_name("a schema's name", name, "-_")?;
        check_text("a version", &upload.label, MAX_LABEL_BYTES)?;
        let key = Key::new(Kind::Named, name)?;
        let mut writer = self.write(caller).await?;
        let stored = writer.version(&key, None).await?;
        let NamedUpload { mut source, label, strategy, may_update } = upload;
        if let Some(stored) = &stored {
            check_update(stored, source.format, &label, may_update)?;
            source.message = source.message.or(decode(stored)?.message);
        }
        if strategy.is_some() {
            writer.set_strategy(&key, strategy).await?;
        }
        let unchanged =
            |stored: &Version| label.is_empty() && stored.head.digest == encode(&source).head.digest;
        if !stored.as_ref().is_some_and(unchanged) {
            writer.append_contract(&key, source, &label).await?;
        }
        writer.commit().await?;
        Ok(stored.is_none())
    }

    pub async fn delete_named(
        &self,
        format: Format,
        name: &str,
        bound: &Bound,
        caller: &str,
    ) -> Result<(), Error> {
        let key = Key::new(Kind::Named, name)?;
        let mut writer = self.write(caller).await?;
        find(&mut writer, format, &key, None).await?;
        writer.remove_contract(&key, None, bound).await?;
        writer.commit().await
    }
}

fn check_update(stored: &Version, format: Format, label: &str, may_update: bool) -> Result<(), Error> {
    let (name, kind, old) = (&stored.head.name, &stored.head.format, stored.head.label.as_str());
    // A rule binds by name alone, so two types cannot share one.
    if !may_update || *kind != format_name(format) {
        return Err(Error::Invalid(format!("the {kind} schema `{name}` already exists")));
    }
    if label <= old && !old.is_empty() {
        let cause = format!("`{name}` has version {old:?}, and an update's {label:?} must sort after it");
        return Err(Error::Invalid(cause));
    }
    Ok(())
}

async fn find(
    session: &mut Session,
    format: Format,
    key: &Key,
    revision: Option<i64>,
) -> Result<Version, Error> {
    let format = format_name(format);
    session.version(key, revision).await?.filter(|stored| stored.head.format == format).ok_or_else(|| {
        let revision = revision.map(|number| format!("revision {number} of ")).unwrap_or_default();
        Error::Missing(format!("{revision}the {format} schema `{}` is not found", key.name))
    })
}
