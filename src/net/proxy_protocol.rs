//! The header in which a load balancer passes on its client's address.

use std::io;
use std::net::SocketAddr;

use ppp::{v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_TEXT_HEADER: usize = 107;
const BINARY_FIXED_PART: usize = 16;

/// Reads a header of either version, and not a byte more. A health check's has no address.
pub async fn read_source(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<SocketAddr>> {
    let mut header = vec![0; v2::PROTOCOL_PREFIX.len()];
    stream.read_exact(&mut header).await?;
    if header == v2::PROTOCOL_PREFIX {
        header.resize(BINARY_FIXED_PART, 0);
        stream.read_exact(&mut header[v2::PROTOCOL_PREFIX.len()..]).await?;
        let length = u16::from_be_bytes([header[14], header[15]]);
        stream.take(length.into()).read_to_end(&mut header).await?;
        return Ok(match v2::Header::try_from(&header[..]).map_err(invalid)?.addresses {
            v2::Addresses::IPv4(ends) => Some((ends.source_address, ends.source_port).into()),
            v2::Addresses::IPv6(ends) => Some((ends.source_address, ends.source_port).into()),
            _ => None,
        });
    }
    while header.starts_with(b"PROXY ") && !header.ends_with(b"\n") && header.len() < MAX_TEXT_HEADER {
        header.push(stream.read_u8().await?);
    }
    Ok(match v1::Header::try_from(&header[..]).map_err(invalid)?.addresses {
        v1::Addresses::Tcp4(ends) => Some((ends.source_address, ends.source_port).into()),
        v1::Addresses::Tcp6(ends) => Some((ends.source_address, ends.source_port).into()),
        v1::Addresses::Unknown => None,
    })
}

/// The header that tells a broker who the client is.
pub fn header(source: SocketAddr, destination: SocketAddr) -> Vec<u8> {
    v1::Addresses::from((source, destination)).to_string().into_bytes()
}

fn invalid<E>(_: E) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the connection does not start with a PROXY protocol header")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn both_versions_give_the_source_and_leave_the_rest() {
        let ends: (SocketAddr, SocketAddr) =
            ("192.0.2.7:4000".parse().unwrap(), "192.0.2.1:6650".parse().unwrap());
        let binary =
            v2::Builder::with_addresses(v2::Version::Two | v2::Command::Proxy, v2::Protocol::Stream, ends);
        for header in [header(ends.0, ends.1), binary.build().unwrap()] {
            let bytes = [&header[..], b"rest"].concat();
            let mut stream = &bytes[..];
            assert_eq!(read_source(&mut stream).await.unwrap(), Some(ends.0));
            assert_eq!(stream, b"rest");
        }
        assert!(read_source(&mut &[0u8; 40][..]).await.is_err());
    }
}
