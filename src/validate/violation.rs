//! Why a message is invalid. The text names kinds of things, and never a payload's values.

use std::fmt;
use std::ops::{Deref, DerefMut};

/// The fixed set of causes, which is also the `reason` label of the metrics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The payload ends inside a value.
    Truncated,
    /// Bytes follow the value.
    TrailingBytes,
    /// The encoding itself is broken: syntax, a varint, a tag, a block size, compression.
    Malformed,
    /// Text is not in its character set.
    BadText,
    WrongType,
    MissingField,
    UnknownField,
    /// A number, an enum or a union's index is outside what its type allows.
    OutOfRange,
    /// A JSON Schema keyword or an Avro logical type does not hold.
    Constraint,
    /// A rule is false, or cannot be evaluated.
    Rule,
    TooDeep,
    TooLarge,
    /// The message names a schema that its topic does not have, or names none where it must.
    UnknownSchema,
    /// The schema or the contract is missing, or cannot be compiled.
    UnusableSchema,
    /// A batch's or a chunked message's counts and lengths disagree.
    BadBatch,
    Encrypted,
    NullValue,
}

impl Reason {
    pub fn label(self) -> &'static str {
        match self {
            Self::Truncated => "truncated",
            Self::TrailingBytes => "trailing_bytes",
            Self::Malformed => "malformed",
            Self::BadText => "bad_text",
            Self::WrongType => "wrong_type",
            Self::MissingField => "missing_field",
            Self::UnknownField => "unknown_field",
            Self::OutOfRange => "out_of_range",
            Self::Constraint => "constraint",
            Self::Rule => "rule",
            Self::TooDeep => "too_deep",
            Self::TooLarge => "too_large",
            Self::UnknownSchema => "unknown_schema",
            Self::UnusableSchema => "unusable_schema",
            Self::BadBatch => "bad_batch",
            Self::Encrypted => "encrypted",
            Self::NullValue => "null_value",
        }
    }
}

/// Boxed, so that the result of a check fits a register.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Violation(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Details {
    pub reason: Reason,
    /// Such as `items[2].price`; empty for the payload as a whole.
    pub path: String,
    /// Such as `expected a double, found a string`.
    pub message: String,
}

impl Violation {
    #[cold]
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self(Box::new(Details { reason, path: String::new(), message: message.into() }))
    }

    #[cold]
    pub fn expected(reason: Reason, expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self::new(reason, format!("expected {expected}, found {found}"))
    }

    #[cold]
    pub fn too_deep() -> Self {
        Self::expected(Reason::TooDeep, format!("at most {} levels of nesting", super::MAX_DEPTH), "more")
    }

    #[cold]
    pub(super) fn trailing(bytes: usize) -> Self {
        let found = if bytes == 1 { "1 more byte".into() } else { format!("{bytes} more bytes") };
        Self::expected(Reason::TrailingBytes, "the end of the payload", found)
    }

    /// Puts a field's name in front of the path, as a failure unwinds.
    #[cold]
    pub fn in_field(mut self, name: &str) -> Self {
        self.prepend(name);
        self
    }

    /// Puts an array's index in front of the path, as a failure unwinds.
    #[cold]
    pub fn in_item(mut self, index: usize) -> Self {
        self.prepend(&format!("[{index}]"));
        self
    }

    /// A path too long for a log line keeps its end.
    fn prepend(&mut self, step: &str) {
        const MAX_PATH_BYTES: usize = 512;
        const CUT: &str = "...";
        if self.path.len() >= MAX_PATH_BYTES {
            return;
        }
        if !self.path.is_empty() && !self.path.starts_with('[') {
            self.path.insert(0, '.');
        }
        self.path.insert_str(0, step);
        if self.path.len() >= MAX_PATH_BYTES {
            let excess = self.path.ceil_char_boundary(self.path.len() - MAX_PATH_BYTES);
            self.path.replace_range(..excess, CUT);
        }
    }
}

impl Deref for Violation {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Violation {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}
