//! The page's files, built into the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Only the page's own files run or load, and no string can become markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $content_type:expr) => {
        (concat!("/assets/", $name), $content_type, include_str!(concat!("assets/", $name)))
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("page.css", "text/css; charset=utf-8"),
    asset!("api.js", SCRIPT),
    asset!("causes.js", SCRIPT),
    asset!("charts.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("parts.js", SCRIPT),
    asset!("schema.js", SCRIPT),
    asset!("topics.js", SCRIPT),
    asset!("trial.js", SCRIPT),
];

/// The page's own files, which hold no data and so need no token.
pub fn assets() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(path, content_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get((headers, content)))
    })
}
