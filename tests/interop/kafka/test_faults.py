"""A registry that hangs, a proxy that restarts, connections that break, and input past the limits."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer

from harness.net import wait_for
from harness.relay import Relay

from .drivers import CLIENTS, send
from .gate import assert_promises_kept, framed


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.fixture
def registry(gate):
    """A relay to the shared proxy's registry."""
    with Relay(gate.admin_port) as relay:
        relay.url = f"http://{relay.address}/confluent"
        yield relay


@pytest.mark.parametrize("client", CLIENTS)
def test_sends_outlast_a_registry_that_hangs(client, kafka, gate, registry, start_gate, produce, background):
    orders = gate.orders(kafka.topic())
    waiting = start_gate(kafka.address, registry=registry.url, config='limits.registry_timeout = "300ms"')
    registry.pause()
    first = orders.good(30)
    sending = background(produce, client, waiting.bootstrap, first, orders.mixed(40), orders.good(3))
    try:
        waiting.wait_for_log("no schema within limits.registry_timeout", count=2)
        assert kafka.values(orders.topic) == []
    finally:
        registry.resume()
    assert not any(sending.result().errors[: len(first)])
    assert_promises_kept(kafka, sending.result(), orders.topic)


def test_cached_schemas_serve_and_audit_never_waits(kafka, gate, registry, start_gate, produce):
    known, audited = gate.orders(kafka.topic()), gate.orders(kafka.topic("audited"))
    config = """
        schema_refresh = "100ms"
        limits.registry_timeout = "500ms"
        [[topic]]
        match = "audited.*"
        mode = "audit"
    """
    cut_off = start_gate(kafka.address, registry=registry.url, config=config)
    assert produce("go", cut_off.bootstrap, known.good()).errors == [None]
    registry.refuse = True
    registry.cut()
    sent = produce("go", cut_off.bootstrap, known.good(), known.bad(), audited.bad())
    assert [bool(error) for error in sent.errors] == [False, True, False]
    cut_off.wait_for_metric("schemagate_messages_total", 1, topic=audited.topic, result="unchecked")


RESTARTS = [
    pytest.param(client, fault, marks=() if fault == "kill" or client == "java" else pytest.mark.slow)
    for client in CLIENTS
    for fault in ("stop", "kill", "cut")
]


@pytest.mark.parametrize(("client", "fault"), RESTARTS)
def test_sends_outlast_a_restart(client, fault, kafka, relay, start_gate, produce, background):
    relay.delay = 0.005
    gate = start_gate(relay.address)
    orders = gate.orders(kafka.topic())
    rounds = [orders.mixed(30), orders.good(150), orders.mixed(30), orders.good(3)]
    relay.on_data = _holding_replies_after(relay, rounds[1][20].value)
    sending = background(produce, client, gate.bootstrap, *rounds, pauseMs=1)
    try:
        wait_for(lambda: rounds[1][20].value in kafka.values(orders.topic), "a record whose reply is held")
        if fault == "stop":
            relay.resume()
        {"stop": gate.stop, "kill": gate.kill, "cut": relay.cut}[fault]()
    finally:
        relay.resume()
        if not gate.process.running:
            gate.start()
    assert not any(sending.result().errors[30:180])
    assert_promises_kept(kafka, sending.result(), orders.topic)


def _holding_replies_after(relay, value):
    def on_data(_link, upstream, data):
        if upstream and value in data:
            relay.on_data = None
            relay.pause(requests=False)
        return data

    return on_data


def test_a_batch_that_inflates_past_the_limit_is_refused(kafka, start_gate):
    gate = start_gate(kafka.address, config='limits.message_size = "4MiB"')
    orders = gate.orders(kafka.topic())
    settings = {"compression.type": "zstd", "message.max.bytes": 20 << 20}
    producer = Producer({"bootstrap.servers": gate.bootstrap} | settings)
    for megabytes, outcome in [(3, None), (5, "INVALID_RECORD"), (2, None)]:
        value = framed(orders.schema_id, b'{"n": 1, "amount": 1, "note": "%s"}' % (b"a" * (megabytes << 20)))
        assert send(producer, [{"topic": orders.topic, "value": value}]) == [outcome]
    assert gate.metric("schemagate_violations_total", reason="too_large") == 1


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "seems to speak HTTP"),
        (struct.pack(">ihhih", 10, 999, 0, 1, -1), "no known Kafka request"),
        (struct.pack(">ihhihb", 11, 0, 13, 1, -1, 0), "Produce version 13"),
        (b"", "limits.handshake_timeout"),
    ],
)
def test_what_is_not_kafka_is_closed_with_its_cause(sent, cause, kafka, start_gate):
    gate = start_gate(kafka.address, config='limits.handshake_timeout = "300ms"' if not sent else "")
    with socket.create_connection(gate.bootstrap.split(":"), timeout=60) as client:
        client.sendall(sent)
        assert client.recv(1) == b""
    gate.wait_for_log(cause)


def test_a_fetch_may_be_larger_than_the_limits(kafka, start_gate):
    topic = kafka.topic()
    values = [bytes([number]) * 900_000 for number in range(3)]
    assert not any(
        send(Producer({"bootstrap.servers": kafka.address}), [{"topic": topic, "value": v} for v in values])
    )
    gate = start_gate(kafka.address, config='[limits]\nframe_size = "64KiB"\nmemory = "1MiB"')
    assert [message.value() for message in kafka.read(topic, through=gate.bootstrap)] == values
