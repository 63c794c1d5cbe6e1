//! What a definition may ask of its parser.

use super::SchemaError;

/// A definition with all its imports.
pub const MAX_SCHEMA_BYTES: usize = 8 << 20;
/// A definition's own file and its imports.
pub const MAX_SCHEMA_FILES: usize = 1000;
const MAX_NAME_BYTES: usize = 1024;
const MAX_BYTES_OF_ALL_NAMES: usize = 8 * MAX_SCHEMA_BYTES;

pub(super) fn check_size(bytes: usize, files: usize) -> Result<(), SchemaError> {
    if bytes > MAX_SCHEMA_BYTES {
        let cause = format!("the schema has {bytes} bytes, and the limit is {MAX_SCHEMA_BYTES}");
        return Err(SchemaError::new(cause));
    }
    if files > MAX_SCHEMA_FILES {
        let cause = format!("the schema has {files} files, and the limit is {MAX_SCHEMA_FILES}");
        return Err(SchemaError::new(cause));
    }
    Ok(())
}

/// Each full name repeats its namespace, so a small definition could spell out gigabytes of them.
#[derive(Debug, Default)]
pub(super) struct NameBudget {
    spent: usize,
}

impl NameBudget {
    pub(super) fn spend(&mut self, full_name_bytes: usize) -> Result<(), SchemaError> {
        self.spent += full_name_bytes;
        if full_name_bytes > MAX_NAME_BYTES {
            return Err(SchemaError::new(format!("a full name is longer than {MAX_NAME_BYTES} bytes")));
        }
        if self.spent > MAX_BYTES_OF_ALL_NAMES {
            let cause = format!("the full names add up to more than {MAX_BYTES_OF_ALL_NAMES} bytes");
            return Err(SchemaError::new(cause));
        }
        Ok(())
    }
}
