//! The HTTP client for registries and brokers.

use std::time::Duration;

use super::ClientTlsFiles;

/// Follows no redirect and uses no proxy from the environment, so credentials go only where the caller sends them.
pub fn http_client(tls: &ClientTlsFiles) -> anyhow::Result<reqwest::Client> {
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls.read()?)
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .connect_timeout(Duration::from_secs(4))
        .timeout(Duration::from_secs(30))
        .user_agent(concat!("schemagate/", env!("CARGO_PKG_VERSION")));
    Ok(client.build()?)
}
