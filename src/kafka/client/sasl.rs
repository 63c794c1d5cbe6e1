//! The proxy's own login: PLAIN (RFC 4616) and SCRAM (RFC 5802).

use std::num::NonZeroU32;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};
use serde::Deserialize;

use super::{Connection, Error};
use crate::net::Secret;

/// Kafka's own bounds. Fewer would let a false broker guess the password more cheaply.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=16384;

#[derive(Debug, Clone)]
pub struct Sasl {
    pub mechanism: Mechanism,
    pub username: String,
    pub password: Secret,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Mechanism {
    #[serde(rename = "PLAIN", alias = "plain")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256", alias = "scram-sha-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512", alias = "scram-sha-512")]
    ScramSha512,
}

type Hash = (hmac::Algorithm, pbkdf2::Algorithm);

pub async fn authenticate(connection: &mut Connection, sasl: &Sasl) -> Result<(), Error> {
    let (name, hash) = match sasl.mechanism {
        Mechanism::Plain => ("PLAIN", None),
        Mechanism::ScramSha256 => ("SCRAM-SHA-256", Some((hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256))),
        Mechanism::ScramSha512 => ("SCRAM-SHA-512", Some((hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512))),
    };
    let handshake = connection.call(&SaslHandshakeRequest::default().with_mechanism(name.into())).await?;
    Error::check(handshake.error_code, Some(name))?;
    let password = sasl.password.expose();
    let Some(hash) = hash else {
        return exchange(connection, format!("\0{}\0{password}", sasl.username)).await.map(drop);
    };
    let mut random = [0; 24];
    SystemRandom::new().fill(&mut random).map_err(|_| anyhow!("the system gives no random bytes"))?;
    let nonce = hex::encode(random);
    let opening = format!("n={},r={nonce}", sasl.username.replace('=', "=3D").replace(',', "=2C"));
    let challenge = exchange(connection, format!("n,,{opening}")).await?;
    let (proof, expected) = prove(hash, &password, &nonce, &opening, &String::from_utf8_lossy(&challenge))?;
    let genuine = exchange(connection, proof).await?.starts_with(expected.as_bytes());
    Ok(genuine.then_some(()).context("the broker does not know the SCRAM password")?)
}

async fn exchange(connection: &mut Connection, token: String) -> Result<Bytes, Error> {
    let response = connection.call(&SaslAuthenticateRequest::default().with_auth_bytes(token.into())).await?;
    Error::check(response.error_code, response.error_message.as_deref())?;
    Ok(response.auth_bytes)
}

/// The client's last message, and the server's that must answer it.
fn prove(
    (mac, derivation): Hash,
    password: &str,
    our_nonce: &str,
    opening: &str,
    challenge: &str,
) -> anyhow::Result<(String, String)> {
    let attribute = |name| {
        let value = challenge.split(',').find_map(|pair: &str| pair.strip_prefix::<&str>(name));
        value.context("the broker's SCRAM challenge is incomplete")
    };
    let (nonce, salt) = (attribute("r=")?, BASE64_STANDARD.decode(attribute("s=")?)?);
    let iterations: NonZeroU32 = attribute("i=")?.parse()?;
    ensure!(nonce.starts_with(our_nonce), "the broker's SCRAM challenge is for another login");
    ensure!(ITERATIONS.contains(&iterations.get()), "the broker asks for {iterations} SCRAM iterations");

    let mut salted = vec![0; mac.digest_algorithm().output_len()];
    pbkdf2::derive(derivation, iterations, &salt, password.as_bytes(), &mut salted);
    let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(mac, key), text.as_bytes());
    let closing = format!("c=biws,r={nonce}");
    let transcript = format!("{opening},{challenge},{closing}");
    let client_key = sign(&salted, "Client Key");
    let signature = sign(digest::digest(mac.digest_algorithm(), client_key.as_ref()).as_ref(), &transcript);
    let proof: Vec<u8> = client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
    let verifier = sign(sign(&salted, "Server Key").as_ref(), &transcript);
    Ok((
        format!("{closing},p={}", BASE64_STANDARD.encode(proof)),
        format!("v={}", BASE64_STANDARD.encode(verifier)),
    ))
}
