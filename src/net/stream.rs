//! A TCP connection, with or without TLS.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

use super::{ClientTls, proxy_protocol};

/// Short enough to try another broker within a client's own ten seconds.
const DIAL_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug)]
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

/// Connects to `host:port`. With TLS, the server's certificate must name that host.
pub async fn dial(address: &str, tls: Option<&ClientTls>) -> io::Result<Stream> {
    dial_for(None, address, tls).await
}

/// Like [`dial`], and names `client` as the source in a PROXY protocol header.
pub async fn dial_for(
    client: Option<SocketAddr>,
    address: &str,
    tls: Option<&ClientTls>,
) -> io::Result<Stream> {
    let connect = async {
        let mut socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        if let Some(client) = client {
            socket.write_all(&proxy_protocol::header(client, socket.peer_addr()?)).await?;
        }
        let Some(tls) = tls else { return Ok(Stream::Plain(socket)) };
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        Ok(Stream::Tls(Box::new(tls.connect(host, socket).await?.into())))
    };
    let outcome = tokio::time::timeout(DIAL_TIMEOUT, connect).await.unwrap_or_else(|late| Err(late.into()));
    outcome.map_err(|error: io::Error| {
        io::Error::new(error.kind(), format!("cannot connect to {address}: {error}"))
    })
}

macro_rules! either {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self.get_mut() {
            Stream::Plain(stream) => Pin::new(stream).$method($($argument),*),
            Stream::Tls(stream) => Pin::new(stream).$method($($argument),*),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        either!(self.poll_read(cx, buffer))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        either!(self.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        either!(self.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self.poll_shutdown(cx))
    }
}
