//! Pulsar has no error for an invalid payload, so each client gets the reply that it survives.

use serde::Deserialize;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// `NotAllowedError` with a batch's highest sequence id.
    Java,
    /// As `Java`. It ignores `CloseProducer`, so only the end of its connection makes it start again.
    Rust,
    /// `ChecksumError`, and only while the send is young. Also Python's and Node's.
    Cpp,
    /// Close the producer and refuse its re-creation once, which fails all its pending sends.
    Go,
    /// As `Go`, with a second `CloseProducer`. It makes Go 0.19 and later store duplicates.
    OldGo,
    /// `NotAllowedError` ends the producer and cancels its sends, so nothing after it is forwarded.
    DotPulsar,
}

impl Dialect {
    pub fn of(client_version: &str, overrides: &[(WildMatch, Self)]) -> Self {
        if let Some((_, dialect)) = overrides.iter().find(|(pattern, _)| pattern.matches(client_version)) {
            return *dialect;
        }
        let starts = |prefix| client_version.starts_with(prefix);
        if starts("Pulsar-Java") || starts("schemagate") {
            Self::Java
        } else if starts("pulsar-rs") || client_version == "2.0.1-incubating" {
            Self::Rust
        } else if starts("Pulsar-CPP") {
            Self::Cpp
        } else if starts("DotPulsar") {
            Self::DotPulsar
        } else if go_minor_version(client_version).is_some_and(|minor| (13..=18).contains(&minor)) {
            Self::OldGo
        } else {
            // Every client that was tried survives this, so it also serves those we do not know.
            Self::Go
        }
    }
}

fn go_minor_version(client_version: &str) -> Option<u32> {
    let version =
        ["Pulsar-Go-v0.", "Pulsar Go v0."].iter().find_map(|prefix| client_version.strip_prefix(prefix))?;
    version.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_gets_its_dialect() {
        for (version, dialect) in [
            ("Pulsar-Java-v4.2.4-note", Dialect::Java),
            ("pulsar-rs-v6.9.1", Dialect::Rust),
            ("Pulsar-CPP-v4.2.0", Dialect::Cpp),
            ("Pulsar-Go-v0.21.0", Dialect::Go),
            ("Pulsar-Go-v0.18.0", Dialect::OldGo),
            ("Pulsar Go v0.15.0", Dialect::OldGo),
            ("Pulsar Go version unknown", Dialect::Go),
            ("DotPulsar 5.3.1", Dialect::DotPulsar),
            ("2.10.4", Dialect::Go),
        ] {
            assert_eq!(Dialect::of(version, &[]), dialect, "{version}");
        }
        assert_eq!(Dialect::of("2.10.4", &[(WildMatch::new("2.10.*"), Dialect::Java)]), Dialect::Java);
    }
}
