//! What named schemas and entries have in common: either is a contract that a rule can bind.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::session::Writer;
use super::versions::{Head, Version, heads_where};
use super::{Error, Key, Kind, Store, compute};
use crate::schema::compat::{self, Strategy};
use crate::schema::{Definition, Format, Source};
use crate::validate::Compiled;

const MAX_NAME_BYTES: usize = 200;

/// The `contract` values of the rules in force.
pub type Bound = BTreeSet<String>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ContractVersion {
    pub revision: i64,
    /// The author's own name for it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Seconds since 1970.
    pub created: i64,
}

impl From<Head> for ContractVersion {
    fn from(head: Head) -> Self {
        Self { revision: head.number, version: head.label, created: head.created / 1000 }
    }
}

/// A rule's `NAME` or `CONTEXT/ID`, with `@VERSION` if it pins one.
pub(super) struct Reference<'a> {
    pub key: Key,
    pub pin: Option<&'a str>,
}

impl<'a> Reference<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (name, pin) = text.split_once('@').map_or((text, None), |(name, pin)| (name, Some(pin)));
        let key = Key::new(if name.contains('/') { Kind::Entry } else { Kind::Named }, name).ok()?;
        Some(Self { key, pin })
    }

    /// A pin means the oldest version that answers to it, so that no upload can move it.
    pub fn choose<'h>(&self, heads: &'h [Head]) -> Option<&'h Head> {
        let Some(pin) = self.pin else { return heads.last() };
        let by_number = |head: &Head| pin.parse() == Ok(head.number) && head.label.parse::<i64>().is_err();
        heads.iter().find(|head| (head.label == pin && !pin.is_empty()) || by_number(head))
    }
}

/// What a [`Source`] has beside its format and content.
#[derive(Serialize, Deserialize)]
struct Details {
    file: String,
    message: Option<String>,
    /// In base64.
    imports: BTreeMap<String, String>,
}

pub(super) fn format_name(format: Format) -> String {
    serde_json::json!(format).as_str().unwrap_or_default().into()
}

pub(super) fn encode(source: &Source) -> Version {
    let imports =
        source.imports.iter().map(|(name, content)| (name.clone(), BASE64_STANDARD.encode(content)));
    let details =
        Details { file: source.name.clone(), message: source.message.clone(), imports: imports.collect() };
    Version::new(&format_name(source.format), source.content.clone(), &details)
}

pub(super) fn decode(version: &Version) -> Result<Source, Error> {
    let Details { file, message, imports } = version.details()?;
    let format = serde_json::from_value(version.head.format.as_str().into());
    let imports =
        imports.into_iter().map(|(name, text)| BASE64_STANDARD.decode(text).map(|bytes| (name, bytes)));
    Ok(Source {
        format: format.map_err(|error| version.damaged(error))?,
        name: file,
        content: version.content.clone(),
        imports: imports.collect::<Result<_, _>>().map_err(|error| version.damaged(error))?,
        message,
    })
}

/// `extra` is what a name may hold beside letters and digits.
pub(super) fn check_name(what: &str, name: &str, extra: &str) -> Result<(), Error> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || extra.contains(letter);
    if name.len() > MAX_NAME_BYTES || name.trim_matches('.').is_empty() || !name.chars().all(allowed) {
        let cause = format!("{what} must be 1 to {MAX_NAME_BYTES} letters, digits or any of `{extra}`");
        return Err(Error::Invalid(cause));
    }
    Ok(())
}

impl Store {
    /// The versions of every contract, by the name that a rule binds it with.
    pub async fn contracts(&self) -> Result<BTreeMap<String, (String, Vec<ContractVersion>)>, Error> {
        let query = sqlx::query(heads_where!("kind IN ('named', 'entry') ORDER BY version"));
        let mut contracts = BTreeMap::new();
        for head in self.read().await?.all::<Head>(query).await? {
            let contract = contracts.entry(head.name.clone());
            contract.or_insert_with(|| (head.format.clone(), Vec::new())).1.push(head.into());
        }
        Ok(contracts)
    }
}

impl Writer<'_> {
    /// Adds a version that compiles and meets the contract's strategy, if it has one.
    pub async fn append_contract(&mut self, key: &Key, source: Source, label: &str) -> Result<i64, Error> {
        let strategy = self.strategy(key).await?.unwrap_or(Strategy::AlwaysCompatible);
        let compared = self.compared_versions(key, strategy).await?;
        let mut version = compute(move || {
            let new = Compiled::from_source(&source)?;
            let compared = compared.iter().filter_map(|old| Definition::parse(&decode(old).ok()?).ok());
            let compared: Vec<_> = compared.collect();
            compat::check(strategy, &compared.iter().collect::<Vec<_>>(), new.definition())?;
            Ok(encode(&source))
        })
        .await?;
        version.head.label = label.into();
        self.append(key, version).await
    }

    /// Removes one version, or the whole contract, unless a rule would be left without one.
    pub async fn remove_contract(
        &mut self,
        key: &Key,
        number: Option<i64>,
        bound: &Bound,
    ) -> Result<(), Error> {
        let before = self.heads(key).await?;
        let mut after = before.clone();
        after.retain(|head| number.is_some_and(|number| head.number != number));
        for text in bound {
            if let Some(reference) = Reference::parse(text).filter(|reference| reference.key == *key)
                && let Some(chosen) = reference.choose(&before)
                && reference.choose(&after).is_none_or(|next| reference.pin.is_some() && next != chosen)
            {
                return Err(Error::InUse(format!("a [[topic]] rule binds the contract `{text}`")));
            }
        }
        if number.is_none() {
            self.set_strategy(key, None).await?;
        }
        self.remove(key, number).await
    }
}
