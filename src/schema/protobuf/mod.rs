//! Protobuf definitions, from `.proto` sources or a descriptor set.

mod files;
mod link;
mod mend;
mod partial;

use prost_reflect::{FileDescriptor, MessageDescriptor};

pub(super) use partial::from_parsing_info;
pub use partial::is_opaque;

use super::{SchemaError, Source};

/// The content and each import may be `.proto` text, a descriptor set or one file's descriptor.
pub fn parse(source: &Source) -> Result<MessageDescriptor, SchemaError> {
    let root = parse_file(source)?;
    match source.message.as_deref().filter(|name| !name.is_empty()) {
        Some(name) => find(&root, name),
        None => root.messages().next().ok_or_else(|| SchemaError::new("the file defines no message")),
    }
    .map_err(|error| error.in_file(&source.name))
}

/// The root file, which need not define a message.
pub fn parse_file(source: &Source) -> Result<FileDescriptor, SchemaError> {
    source.check_size()?;
    files::load(source).map_err(|error| error.in_file(&source.name))
}

/// By its full name, its name within the root's package, or an ending that only one message has.
fn find(root: &FileDescriptor, name: &str) -> Result<MessageDescriptor, SchemaError> {
    const NAMES_SHOWN: usize = 8;
    let pool = root.parent_pool();
    let in_package = format!("{}.{name}", root.package_name());
    if let Some(message) = pool.get_message_by_name(name).or_else(|| pool.get_message_by_name(&in_package)) {
        return Ok(message);
    }
    let ending = format!(".{name}");
    let matches: Vec<_> = pool.all_messages().filter(|found| found.full_name().ends_with(&ending)).collect();
    let (problem, choices) = match &matches[..] {
        [only] => return Ok(only.clone()),
        [] => ("there is no message", root.messages().collect()),
        _ => ("more than one message is named", matches),
    };
    let names: Vec<_> = choices.iter().take(NAMES_SHOWN).map(MessageDescriptor::full_name).collect();
    Err(SchemaError::new(format!("{problem} `{name}`; the choices include [{}]", names.join(", "))))
}
