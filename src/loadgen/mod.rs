//! What stands on either side of the proxy: a stand-in broker, and clients that send load or read topics.

pub mod broker;
mod numbers;
