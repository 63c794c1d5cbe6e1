//! TLS towards clients and towards servers, from PEM files that can be read again.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use arc_swap::ArcSwap;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerTlsFiles {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    /// If set, clients must show a certificate from this authority.
    pub client_ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientTlsFiles {
    /// The system's authorities if not set.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl ServerTlsFiles {
    pub fn relative_to(self, folder: &Path) -> Self {
        Self {
            cert_file: folder.join(self.cert_file),
            key_file: folder.join(self.key_file),
            client_ca_file: self.client_ca_file.map(|file| folder.join(file)),
        }
    }

    fn read(&self) -> anyhow::Result<ServerConfig> {
        let builder =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca_file {
            Some(file) => builder.with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(authorities(file)?.into(), provider()).build()?,
            ),
            None => builder.with_no_client_auth(),
        };
        builder.with_single_cert(certificates(&self.cert_file)?, private_key(&self.key_file)?).with_context(
            || format!("cannot use {} with {}", self.cert_file.display(), self.key_file.display()),
        )
    }
}

impl ClientTlsFiles {
    pub fn relative_to(self, folder: &Path) -> Self {
        let join = |file: Option<PathBuf>| file.map(|file| folder.join(file));
        Self { ca_file: join(self.ca_file), cert_file: join(self.cert_file), key_file: join(self.key_file) }
    }

    /// The same trust, with no certificate of our own: for connections made on a client's behalf.
    pub fn anonymous(&self) -> Self {
        Self { ca_file: self.ca_file.clone(), ..Self::default() }
    }

    pub fn read(&self) -> anyhow::Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        match &self.ca_file {
            Some(file) => roots = authorities(file)?,
            None => drop(roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)),
        }
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        match (&self.cert_file, &self.key_file) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(cert), Some(key)) => builder
                .with_client_auth_cert(certificates(cert)?, private_key(key)?)
                .with_context(|| format!("cannot use {} with {}", cert.display(), key.display())),
            _ => bail!("cert_file and key_file go together"),
        }
    }
}

/// Clones share the certificates, so a reload reaches them all.
#[derive(Debug, Clone)]
pub struct ServerTls(Arc<(ServerTlsFiles, ArcSwap<ServerConfig>)>);

impl ServerTls {
    pub fn load(files: ServerTlsFiles) -> anyhow::Result<Self> {
        let config = ArcSwap::from_pointee(files.read()?);
        Ok(Self(Arc::new((files, config))))
    }

    /// Reads the files again, for new connections.
    pub fn reload(&self) -> anyhow::Result<()> {
        self.0.1.store(self.0.0.read()?.into());
        Ok(())
    }

    /// Also gives the common name of the client's verified certificate, which is its role in Pulsar.
    pub async fn accept(
        &self,
        socket: TcpStream,
    ) -> io::Result<(server::TlsStream<TcpStream>, Option<String>)> {
        let stream = TlsAcceptor::from(self.0.1.load_full()).accept(socket).await?;
        let principal = stream.get_ref().1.peer_certificates().and_then(|chain| common_name(chain.first()?));
        Ok((stream, principal))
    }
}

/// Clones share the certificates, so a reload reaches them all.
#[derive(Debug, Clone)]
pub struct ClientTls(Arc<(ClientTlsFiles, ArcSwap<ClientConfig>)>);

impl ClientTls {
    pub fn load(files: ClientTlsFiles) -> anyhow::Result<Self> {
        let config = ArcSwap::from_pointee(files.read()?);
        Ok(Self(Arc::new((files, config))))
    }

    /// Reads the files again, for new connections.
    pub fn reload(&self) -> anyhow::Result<()> {
        self.0.1.store(self.0.0.read()?.into());
        Ok(())
    }

    pub fn files(&self) -> &ClientTlsFiles {
        &self.0.0
    }

    pub(super) async fn connect(
        &self,
        host: &str,
        socket: TcpStream,
    ) -> io::Result<client::TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        TlsConnector::from(self.0.1.load_full()).connect(name, socket).await
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with just a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The last one, which is the first in the RFC 2253 text that the broker reads.
fn common_name(certificate: &CertificateDer<'_>) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let name = certificate.subject().iter_common_name().last()?.as_str().ok()?;
    // A broker takes a blank principal for none, and the client would have our own role.
    (!name.chars().all(|c| c.is_whitespace() || c.is_control())).then(|| name.into())
}

fn certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read certificates from {}", file.display()))?;
    ensure!(!found.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(found)
}

fn private_key(file: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_file(file)
        .with_context(|| format!("cannot read an unencrypted PEM private key from {}", file.display()))
}

fn authorities(file: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(file)? {
        roots.add(certificate).with_context(|| format!("cannot trust {}", file.display()))?;
    }
    Ok(roots)
}
