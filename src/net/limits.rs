//! The stated limits: the `[limits]` table.

use std::time::Duration;

use anyhow::ensure;
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer};

const MIB: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// A Pulsar broker's own limit applies too, if it is lower.
    #[serde(deserialize_with = "bytes")]
    pub frame_size: usize,
    /// A batch after decompression, or a chunked message when whole.
    #[serde(deserialize_with = "bytes")]
    pub message_size: usize,
    #[serde(deserialize_with = "bytes")]
    pub memory: usize,
    pub connections: usize,
    pub producers_per_connection: usize,
    pub topic_series: usize,
    #[serde(with = "humantime_serde")]
    pub handshake_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    /// How long a peer may leave a frame half sent, or take nothing of what is sent to it.
    #[serde(with = "humantime_serde")]
    pub stall_timeout: Duration,
    /// How long sends wait for a schema before their client is made to reconnect.
    #[serde(with = "humantime_serde")]
    pub registry_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub quarantine_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub drain_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            frame_size: 32 * MIB,
            message_size: 48 * MIB,
            memory: 128 * MIB,
            connections: 10_000,
            producers_per_connection: 20_000,
            topic_series: 2_000,
            handshake_timeout: Duration::from_secs(10),
            // Past the ten minutes after which Kafka closes an idle connection itself.
            idle_timeout: Duration::from_secs(15 * 60),
            stall_timeout: Duration::from_secs(60),
            registry_timeout: Duration::from_secs(10),
            quarantine_timeout: Duration::from_secs(10),
            // Within the 30 seconds that Kubernetes grants by default.
            drain_timeout: Duration::from_secs(20),
        }
    }
}

impl Limits {
    /// Refuses values under which nothing could work, such as a size given with no unit.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(self.memory >= MIB, "limits.memory must be at least 1 MiB");
        for (key, size) in [("frame_size", self.frame_size), ("message_size", self.message_size)] {
            ensure!((1024..=1024 * MIB).contains(&size), "limits.{key} must be from 1 KiB to 1 GiB");
        }
        for (key, count) in
            [("connections", self.connections), ("producers_per_connection", self.producers_per_connection)]
        {
            ensure!(count > 0, "limits.{key} must be at least 1");
        }
        Ok(())
    }
}

fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    usize::try_from(ByteSize::deserialize(deserializer)?.as_u64()).map_err(serde::de::Error::custom)
}
