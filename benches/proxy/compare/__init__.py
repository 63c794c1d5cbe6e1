"""schemagate beside HAProxy and the stock Pulsar Proxy. `benches/proxy/run` starts it."""
