//! What stands on either side of the proxy: a stand-in broker, and clients that send load or read topics.

pub mod broker;
pub mod demo;
pub mod generate;
mod line;
pub mod load;
mod numbers;
pub mod rollout;
pub mod samples;
pub mod workload;
