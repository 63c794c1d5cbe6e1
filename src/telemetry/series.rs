//! The metrics that have no `topic` label.

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};

const SECONDS_BUCKETS: [f64; 12] =
    [1e-6, 2.5e-6, 1e-5, 2.5e-5, 1e-4, 2.5e-4, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 1.0];
const METADATA: Metadata<'static> = Metadata::new("schemagate", Level::INFO, None);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Pulsar,
    Kafka,
}

impl Protocol {
    pub fn label(self) -> &'static str {
        match self {
            Self::Pulsar => "pulsar",
            Self::Kafka => "kafka",
        }
    }
}

pub struct Series {
    pub cache_hits: Counter,
    pub cache_misses: Counter,
    pub registry_errors: Counter,
    pub quarantined: Counter,
    pub quarantine_errors: Counter,
    pub reloads: Counter,
    pub reload_errors: Counter,
    pub buffer_bytes: Gauge,
    pub buffer_limit_bytes: Gauge,
    pulsar: ProtocolSeries,
    kafka: ProtocolSeries,
    registrar: Registrar,
}

pub struct ProtocolSeries {
    pub connections: Gauge,
    pub accepted: Counter,
    pub refused: Counter,
    pub failed: Counter,
    pub validation_seconds: Histogram,
}

impl Series {
    pub(super) fn new() -> Self {
        let registrar = Registrar::new();
        let counter = |name, help| registrar.counter(name, help, &[]);
        let gauge = |name, help| registrar.gauge(name, help, &[]);
        let version = [("version", env!("CARGO_PKG_VERSION"))];
        registrar.gauge("build_info", "Always 1, with the version as a label.", &version).set(1);
        Self {
            cache_hits: counter(
                "schema_cache_hits_total",
                "Schema look-ups that the cache had an answer to.",
            ),
            cache_misses: counter(
                "schema_cache_misses_total",
                "Schema look-ups that had to wait for the registry.",
            ),
            registry_errors: counter(
                "registry_errors_total",
                "Requests for a schema that got no usable answer.",
            ),
            quarantined: counter("quarantined_total", "Messages stored in a quarantine topic."),
            quarantine_errors: counter("quarantine_errors_total", "Messages that could not be quarantined."),
            reloads: counter("reloads_total", "Reloads of the configuration that took effect."),
            reload_errors: counter(
                "reload_errors_total",
                "Reloads that failed, and kept the old configuration.",
            ),
            buffer_bytes: gauge("buffer_bytes", "How much of the memory budget is in use."),
            buffer_limit_bytes: gauge("buffer_limit_bytes", "The memory budget."),
            pulsar: ProtocolSeries::new(&registrar, Protocol::Pulsar),
            kafka: ProtocolSeries::new(&registrar, Protocol::Kafka),
            registrar,
        }
    }

    pub fn of(&self, protocol: Protocol) -> &ProtocolSeries {
        match protocol {
            Protocol::Pulsar => &self.pulsar,
            Protocol::Kafka => &self.kafka,
        }
    }

    pub(super) fn render(&self) -> String {
        self.registrar.render()
    }

    pub(super) fn upkeep(&self) {
        self.registrar.0.handle().run_upkeep();
    }
}

impl ProtocolSeries {
    fn new(registrar: &Registrar, protocol: Protocol) -> Self {
        let labels = [("protocol", protocol.label())];
        let counter = |name, help| registrar.counter(name, help, &labels);
        Self {
            connections: registrar.gauge("connections", "Open client connections.", &labels),
            accepted: counter("connections_accepted_total", "Client connections accepted."),
            refused: counter("connections_refused_total", "Client connections closed at once, at the limit."),
            failed: counter(
                "connections_failed_total",
                "Client connections that the proxy closed for a fault.",
            ),
            validation_seconds: registrar.histogram(
                "validation_seconds",
                "Time taken to check the messages that arrived in one read.",
                &labels,
            ),
        }
    }
}

/// A recorder of our own rather than the process's, so that a program can hold several proxies.
pub(super) struct Registrar(PrometheusRecorder);

impl Registrar {
    pub fn new() -> Self {
        let builder =
            PrometheusBuilder::new().set_buckets(&SECONDS_BUCKETS).expect("the buckets are not empty");
        Self(builder.build_recorder())
    }

    pub fn counter(&self, name: &str, help: &'static str, labels: &[(&'static str, &str)]) -> Counter {
        let key = key(name, labels);
        self.0.describe_counter(key.name().to_owned().into(), None, help.into());
        self.0.register_counter(&key, &METADATA)
    }

    fn gauge(&self, name: &str, help: &'static str, labels: &[(&'static str, &str)]) -> Gauge {
        let key = key(name, labels);
        self.0.describe_gauge(key.name().to_owned().into(), None, help.into());
        self.0.register_gauge(&key, &METADATA)
    }

    fn histogram(&self, name: &str, help: &'static str, labels: &[(&'static str, &str)]) -> Histogram {
        let key = key(name, labels);
        self.0.describe_histogram(key.name().to_owned().into(), None, help.into());
        self.0.register_histogram(&key, &METADATA)
    }

    pub fn render(&self) -> String {
        self.0.handle().render()
    }
}

fn key(name: &str, labels: &[(&'static str, &str)]) -> Key {
    let labels: Vec<_> = labels.iter().map(|&(name, value)| Label::new(name, value.to_owned())).collect();
    Key::from_parts(format!("schemagate_{name}"), labels)
}
