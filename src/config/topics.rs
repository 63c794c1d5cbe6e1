//! The `[contract.NAME]` and `[[topic]]` tables.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use serde::Deserialize;
use toml::Spanned;

use super::file::Located;
use super::schema_file;
use crate::policy::rules::Rule;
use crate::policy::{Mode, Policy, TopicRule};
use crate::schema::Format;
use crate::validate::{Compiled, Strictness};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContractSection {
    r#type: Format,
    file: PathBuf,
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TopicSection {
    r#match: String,
    mode: Option<Mode>,
    contract: Option<String>,
    quarantine: Option<String>,
    #[serde(default)]
    rules: Vec<Spanned<String>>,
    #[serde(default)]
    strict: bool,
    allow_null: Option<bool>,
    #[serde(default)]
    allow_encrypted: bool,
}

pub fn contracts(
    sections: BTreeMap<String, Spanned<ContractSection>>,
    folder: &Path,
    text: &Located,
) -> anyhow::Result<HashMap<String, Arc<Compiled>>> {
    let compile = |(name, section): (String, Spanned<ContractSection>)| {
        let ContractSection { r#type, file, message } = section.get_ref();
        match schema_file::load(&folder.join(file), *r#type, message.as_deref()) {
            Ok(contract) => Ok((name, Arc::new(contract))),
            Err(error) => Err(text.error(section.span(), format_args!("contract {name:?}: {error:#}"))),
        }
    };
    sections.into_iter().map(compile).collect()
}

pub fn policy(
    default_mode: Mode,
    sections: Vec<Spanned<TopicSection>>,
    text: &Located,
) -> anyhow::Result<Policy> {
    ensure!(
        default_mode != Mode::Divert,
        "divert needs a quarantine topic, so only a [[topic]] rule can set it"
    );
    let topic_rules =
        sections.into_iter().map(|section| topic_rule(section, text)).collect::<Result<_, _>>()?;
    Ok(Policy { default_mode, topic_rules })
}

/// With only Kafka behind the proxy, a rule for a Pulsar name would leave its topics unchecked.
pub fn ensure_kafka_names(sections: &[Spanned<TopicSection>], text: &Located) -> anyhow::Result<()> {
    for section in sections {
        let TopicSection { r#match, quarantine, .. } = section.get_ref();
        if let Some(name) = quarantine.iter().chain([r#match]).rfind(|name| name.contains('/')) {
            let cause =
                format!("{name:?} has a slash, which no Kafka topic has, and no Pulsar broker is named");
            return Err(text.error(section.span(), cause));
        }
    }
    Ok(())
}

fn topic_rule(section: Spanned<TopicSection>, text: &Located) -> anyhow::Result<TopicRule> {
    if let Some(fault) = fault(section.get_ref()) {
        return Err(text.error(section.span(), fault));
    }
    let section = section.into_inner();
    let compile = |rule: &Spanned<String>| {
        Rule::compile(rule.get_ref()).map_err(|error| text.error(rule.span(), error))
    };
    Ok(TopicRule {
        mode: section.mode,
        contract: section.contract,
        quarantine: section.quarantine,
        rules: section.rules.iter().map(compile).collect::<Result<_, _>>()?,
        strictness: if section.strict { Strictness::Strict } else { Strictness::Lenient },
        allow_null: section.allow_null.unwrap_or(true),
        allow_encrypted: section.allow_encrypted,
        ..TopicRule::new(&section.r#match)
    })
}

fn fault(section: &TopicSection) -> Option<&'static str> {
    let quarantine = section.quarantine.as_deref();
    if !could_name_a_topic(&section.r#match) {
        Some(
            "match must be like \"orders*\", \"tenant/namespace/*\" or \"persistent://tenant/namespace/orders\"",
        )
    } else if section.mode == Some(Mode::Divert) && quarantine.is_none() {
        Some("mode = \"divert\" needs a quarantine topic")
    } else if quarantine.is_some_and(|name| name.contains(['*', '?']) || !could_name_a_topic(name)) {
        Some("quarantine must be the name of one topic")
    } else {
        None
    }
}

/// A misspelt pattern would match nothing, and leave its topics without their contract.
fn could_name_a_topic(pattern: &str) -> bool {
    let (domain, path) =
        pattern.split_once("://").map_or((None, pattern), |(domain, path)| (Some(domain), path));
    let known =
        |domain: &str| ["persistent", "non-persistent"].iter().any(|name| domain.eq_ignore_ascii_case(name));
    let slashes = path.matches('/').count();
    domain.is_none_or(|domain| known(domain) || domain.contains('*'))
        && (slashes >= 2 || path.contains('*') || (slashes == 0 && domain.is_none()))
        && !path.is_empty()
        && pattern.trim() == pattern
}
