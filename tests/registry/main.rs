//! The admin port and its store, over HTTP. Every answer is also checked against the OpenAPI document.

mod access;
mod bindings;
mod confluent;
mod durability;
mod entries;
mod named;
mod openapi;
mod pulsar;
mod support;
