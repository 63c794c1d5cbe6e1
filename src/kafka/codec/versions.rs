//! Which versions of each request the proxy lets clients use.

use anyhow::ensure;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse};

use super::{PREFIX, Reply};

/// Later versions name topics by id alone.
const NEWEST_PRODUCE: i16 = 12;
/// The first with record batches. Earlier ones stay announced, since old librdkafka looks for them.
const OLDEST_PRODUCE: i16 = 3;

/// A newer version could carry an address or a record where we do not look.
pub fn newest(key: ApiKey) -> i16 {
    if key == ApiKey::Produce { NEWEST_PRODUCE } else { key.valid_versions().max }
}

pub fn check(key: ApiKey, version: i16) -> anyhow::Result<()> {
    let oldest = if key == ApiKey::Produce { OLDEST_PRODUCE } else { 0 };
    let newest = newest(key);
    ensure!(
        (oldest..=newest).contains(&version),
        "the client sent {key:?} version {version}, and the proxy reads versions {oldest} to {newest}"
    );
    Ok(())
}

/// A request with another version in its header.
pub fn with_version(frame: &[u8], version: i16) -> Bytes {
    const VERSION: usize = PREFIX + 2;
    [&frame[..VERSION], &version.to_be_bytes(), &frame[VERSION + 2..]].concat().into()
}

/// The broker's ApiVersions response, less what we do not speak.
pub fn narrow(frame: Bytes, version: i16) -> anyhow::Result<Bytes> {
    const ERROR_CODE: usize = PREFIX + 4;
    let unsupported = ResponseError::UnsupportedVersion.code().to_be_bytes();
    let refused = frame.get(ERROR_CODE..).is_some_and(|body| body.starts_with(&unsupported));
    let mut reply = Reply::<ApiVersionsResponse>::decode(frame, if refused { 0 } else { version })?;
    reply.body.api_keys.retain_mut(|api| {
        let Ok(key) = ApiKey::try_from(api.api_key) else { return false };
        api.max_version = api.max_version.min(newest(key));
        api.min_version <= api.max_version
    });
    reply.encode()
}
