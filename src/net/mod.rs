//! Listeners, TLS, limits and the drain: transport that both front ends share.

mod http;
mod limits;
mod link;
mod listener;
mod pool;
mod proxy_protocol;
mod secret;
mod services;
mod stream;
mod tls;

pub use http::http_client;
pub use limits::Limits;
pub use link::{Frames, Link, LinkError};
pub use listener::{Accepted, Listener, ListenerOptions, bind, ensure_elsewhere};
pub use pool::Pool;
pub use secret::Secret;
pub use services::{Services, runtime};
pub use stream::{Stream, dial, dial_for};
pub use tls::{ClientTls, ClientTlsFiles, ServerTls, ServerTlsFiles};
