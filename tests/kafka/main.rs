//! The Kafka front end's core, with kafka-protocol playing both the client and the broker.

mod addresses;
mod conversation;
mod framing;
mod produce;
mod properties;
mod registry;
mod rig;
