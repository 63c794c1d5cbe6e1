//! The draft 3 schemas that Pulsar's Java client made with Jackson, before it used Avro definitions.

use serde_json::{Map, Value};

/// Rewrites such a document in the terms of draft 4, and tells whether it was one.
pub fn modernize(document: &mut Value) -> bool {
    let by_jackson = document.get("$schema").is_none()
        && document.get("id").and_then(Value::as_str).is_some_and(|id| id.starts_with("urn:jsonschema:"));
    if by_jackson {
        rewrite(document);
    }
    by_jackson
}

fn rewrite(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if keywords.get("type").is_some_and(|name| name == "any") {
        keywords.remove("type");
    }
    // These name Java's notions, such as `utc-millisec`, and not those of later drafts.
    keywords.remove("format");
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        let required = take_required(properties);
        properties.values_mut().for_each(rewrite);
        if !required.is_empty() {
            keywords.insert("required".into(), required.into());
        }
    }
    for keyword in ["items", "additionalProperties"] {
        keywords.get_mut(keyword).into_iter().for_each(rewrite);
    }
}

fn take_required(properties: &mut Map<String, Value>) -> Vec<String> {
    let required = properties.iter_mut().filter_map(|(name, property)| {
        let keywords = property.as_object_mut()?;
        let flag = keywords.get("required")?.as_bool()?;
        keywords.remove("required");
        flag.then(|| name.clone())
    });
    required.collect()
}
