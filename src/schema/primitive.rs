//! Pulsar's types that need no definition.

use encoding_rs::Encoding;

use super::SchemaError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    Boolean,
    /// A number, a date or a time. Clients disagree on the byte order, so only the length is known.
    Sized {
        name: &'static str,
        length: usize,
    },
    Text(Charset),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Ascii,
    /// In either byte order.
    Utf16,
    /// In either byte order.
    Utf32,
    Other(&'static Encoding),
}

impl Primitive {
    /// The type as Pulsar's HTTP API names it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Sized { name, .. } => name,
            Self::Text(_) => "STRING",
        }
    }
}

impl Charset {
    pub fn from_label(label: &str) -> Result<Self, SchemaError> {
        // encoding_rs follows the web, where ASCII means windows-1252 and UTF-16 is little-endian.
        match label.trim().to_ascii_uppercase().as_str() {
            "" | "UTF-8" | "UTF8" => Ok(Self::Utf8),
            "US-ASCII" | "ASCII" => Ok(Self::Ascii),
            "UTF-16" => Ok(Self::Utf16),
            "UTF-32" | "UTF-32BE" | "UTF-32LE" => Ok(Self::Utf32),
            _ => Encoding::for_label_no_replacement(label.as_bytes())
                .map(Self::Other)
                .ok_or_else(|| SchemaError::new(format!("the character set `{label}` is not supported"))),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Ascii => "US-ASCII",
            Self::Utf16 => "UTF-16",
            Self::Utf32 => "UTF-32",
            Self::Other(encoding) => encoding.name(),
        }
    }
}
