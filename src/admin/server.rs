//! Accepts the admin port's connections, and bounds their number and their life.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::http::Request;
use axum::{Router, extract::ConnectInfo};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use super::body::REQUEST_TIMEOUT;
use crate::net::{ServerTls, Stream};

const MAX_CONNECTIONS: usize = 512;
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// For the TLS handshake and each request's head, and so also for an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
/// Ends a client that never reads its answer.
const LIFETIME: Duration = Duration::from_secs(300);

pub async fn serve(listener: TcpListener, tls: Option<ServerTls>, routes: Router) {
    let mut connections = VecDeque::<JoinHandle<Option<()>>>::new();
    loop {
        let Ok((socket, address)) = listener.accept().await else {
            // Out of file descriptors, most likely: the client waits in the backlog meanwhile.
            sleep(Duration::from_millis(250)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        // The oldest makes room, since turning the newest away would let idle clients fail the probes.
        if connections.len() >= MAX_CONNECTIONS {
            connections.pop_front().inspect(|oldest| oldest.abort());
        }
        connections.push_back(tokio::spawn(converse(socket, address, tls.clone(), routes.clone())));
    }
}

async fn converse(
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<ServerTls>,
    routes: Router,
) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let stream = match tls {
        None => Stream::Plain(socket),
        Some(tls) => {
            Stream::Tls(Box::new(timeout(HEAD_TIMEOUT, tls.accept(socket)).await.ok()?.ok()?.0.into()))
        }
    };
    let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(address));
        routes.clone().oneshot(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    if let Ok(outcome) = timeout(LIFETIME, connection.as_mut()).await {
        return outcome.ok();
    }
    connection.as_mut().graceful_shutdown();
    timeout(2 * REQUEST_TIMEOUT, connection).await.ok()?.ok()
}
