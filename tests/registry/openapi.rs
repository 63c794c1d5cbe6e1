//! Keeps the OpenAPI document true: it lists the calls that exist, and the answers that they give.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Reply, Site};

static DOCUMENT: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../src/admin/openapi.json")).unwrap());

fn paths() -> impl Iterator<Item = (&'static String, &'static Value)> {
    DOCUMENT["paths"].as_object().unwrap().iter()
}

fn fits(template: &str, path: &str) -> bool {
    let (steps, given): (Vec<_>, Vec<_>) = (template.split('/').collect(), path.split('/').collect());
    steps.len() == given.len()
        && steps.iter().zip(given).all(|(step, given)| step.starts_with('{') || *step == given)
}

/// Panics unless the document allows this answer.
pub fn check(method: &str, path: &str, content_type: &str, reply: &Reply) {
    let operation =
        paths().find(|(template, _)| fits(template, path)).map_or(&Value::Null, |(_, item)| &item[method]);
    // The page's own calls are no API, and the public ones are refused only by the port's guards.
    if operation.is_null() || (operation["security"] == json!([]) && reply.status == 403) {
        return;
    }
    let responses = &operation["responses"];
    let listed =
        responses.get(reply.status.to_string()).or(responses.get(format!("{}XX", reply.status / 100)));
    let listed = listed.unwrap_or_else(|| panic!("{method} {path} is not said to give {reply:?}"));
    let listed = listed["$ref"].as_str().map_or(listed, |to| DOCUMENT.pointer(&to[1..]).unwrap());
    if !reply.body.is_null() {
        let schema = &listed["content"][content_type]["schema"];
        assert!(!schema.is_null(), "{method} {path} is not said to give {content_type}: {reply:?}");
        let schema =
            json!({ "allOf": [schema], "components": { "schemas": DOCUMENT["components"]["schemas"] } });
        if let Err(error) = jsonschema::validate(&schema, &reply.body) {
            panic!("{method} {path} gave {reply:?}: {error}");
        }
    }
}

/// The paths that the source passes to `route`, since a router does not list its own.
fn routes_in(folder: &Path, prefix: &str, found: &mut BTreeSet<String>) {
    let route = Regex::new(r#"\.route\(\s*"([^"]+)""#).unwrap();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        match path.file_name().unwrap().to_str().unwrap() {
            "page" => {}
            "confluent" => routes_in(&path, "/confluent", found),
            _ if path.is_dir() => routes_in(&path, prefix, found),
            _ => {
                let text = std::fs::read_to_string(&path).unwrap();
                let whole = |path: &str| format!("{prefix}{}", path.trim_end_matches('/'));
                found.extend(route.captures_iter(&text).map(|route| whole(&route[1])));
            }
        }
    }
}

#[test]
fn it_lists_every_route_and_no_other() {
    let mut routes = BTreeSet::new();
    routes_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/admin"), "", &mut routes);
    assert_eq!(routes, paths().map(|(template, _)| template.clone()).collect());
}

#[tokio::test]
async fn it_is_served_and_lists_each_routes_methods() {
    let site = Site::new();
    let proxy = site.start("").await;
    assert_eq!(proxy.get("/openapi.json").await.is(200), *DOCUMENT);
    for (template, item) in paths() {
        let refusal = proxy.request("PATCH", &template.replace(['{', '}'], "")).send().await.unwrap();
        let allowed = refusal.headers()["allow"].to_str().unwrap().to_lowercase();
        let allowed: BTreeSet<_> = allowed.split(',').filter(|&method| method != "head").collect();
        let listed = item.as_object().unwrap().keys().map(String::as_str).filter(|&key| key != "parameters");
        assert_eq!(allowed, listed.collect(), "{template}");
    }
}
