//! After version 0 of the SASL handshake, a client sends bare tokens rather than requests.
//!
//! Only the broker knows when those end, and a frame taken for a token would pass unchecked.
//! So the broker is given version 1, and each token inside a request.

use anyhow::bail;
use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, RequestHeader, SaslAuthenticateRequest, SaslAuthenticateResponse};

use crate::kafka::codec::{self, PREFIX, Reply, Request, versions};

#[derive(Default)]
pub struct RawSasl {
    tokens_left: u8,
}

impl RawSasl {
    /// The handshake to send instead.
    pub fn begin(&mut self, handshake: &Request<'_>) -> anyhow::Result<Bytes> {
        self.tokens_left = match handshake.body.get(2..).unwrap_or_default() {
            b"PLAIN" | b"OAUTHBEARER" => 1,
            b"SCRAM-SHA-256" | b"SCRAM-SHA-512" => 2,
            _ => bail!("the client's SASL mechanism needs version 1 of the handshake"),
        };
        Ok(versions::with_version(handshake.frame, 1))
    }

    /// The request for a frame that is a token.
    pub fn wrap(&mut self, frame: &[u8]) -> Option<anyhow::Result<Bytes>> {
        self.tokens_left = self.tokens_left.checked_sub(1)?;
        let header = RequestHeader::default().with_request_api_key(ApiKey::SaslAuthenticate as i16);
        let token = Bytes::copy_from_slice(&frame[PREFIX..]);
        Some(codec::encode((&header, 1), (&SaslAuthenticateRequest::default().with_auth_bytes(token), 0)))
    }
}

/// The broker's token, as a frame.
pub fn unwrap(frame: Bytes) -> anyhow::Result<Vec<u8>> {
    let response = Reply::<SaslAuthenticateResponse>::decode(frame, 0)?.body;
    if response.error_code != 0 {
        bail!("the broker refused the client's login");
    }
    Ok([&(response.auth_bytes.len() as u32).to_be_bytes()[..], &response.auth_bytes].concat())
}
