//! `demo`, `bench`, `scan` and `replay`, run as the real binary, and the messages that `bench` makes up.

mod bench;
mod demo;
mod generate;
mod rollout;
mod support;
