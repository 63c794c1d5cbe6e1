//! What needs no broker: `validate`, `compat`, rules and compatibility.

mod compat_command;
mod compat_formats;
mod compat_json;
mod rules_formats;
mod rules_language;
mod support;
mod validate_command;
