"""Each limit and each kind of junk ends one connection, with its cause in the log."""

import resource
import socket

import pytest

from harness.net import HOST, free_port

from . import raw
from .raw import Connection


def still_serves(proxy):
    with Connection(proxy.port) as fresh:
        return fresh.produce_to("fresh").ask(raw.send_frame(b"text")) == raw.RECEIPT


@pytest.mark.parametrize(
    ("junk", "cause"),
    [
        (b"\xff\xff\xff\xff", "past the limit"),
        (raw.sized(b""), "malformed frame"),
        (raw.sized(b"\x00\x00\x00\x09\x08"), "malformed frame"),
        (raw.sized(raw.sized(b"\x12\x00")), "has no type"),
        (raw.frame(raw.SEND, {}), "lacks its ids"),
        (raw.send_frame(b"text", producer=9), "unknown producer"),
        (raw.connect_frame(), "second Connect"),
    ],
)
def test_a_malformed_frame_closes_its_connection_alone(sink, start_proxy, junk, cause):
    proxy = start_proxy(pulsar=sink)
    with Connection(proxy.port) as healthy, Connection(proxy.port) as broken:
        healthy.produce_to("healthy")
        assert broken.greet().ask(junk) is None
        assert healthy.ask(raw.send_frame(b"text")) == raw.RECEIPT
    proxy.wait_for_log(cause)


def test_a_target_that_the_cluster_does_not_name_is_never_dialled(sink, start_proxy):
    proxy, port = start_proxy(pulsar=sink), free_port()
    with socket.create_server((HOST, port)) as bystander, Connection(proxy.port) as client:
        assert client.ask(raw.connect_frame(f"{HOST}:{port}".encode())) == raw.CONNECTED
        assert client.ask(raw.producer_frame("any")) is None
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    proxy.wait_for_log("is not one of the cluster's brokers")


@pytest.mark.parametrize(
    ("key", "greets", "sent", "cause"),
    [
        ("handshake_timeout", False, b"", "limits.handshake_timeout"),
        ("idle_timeout", True, b"", "limits.idle_timeout"),
        ("stall_timeout", True, raw.send_frame(b"text")[:-1], "stalled in the middle of a frame"),
    ],
)
def test_a_silent_client_is_cut_off(sink, start_proxy, key, greets, sent, cause):
    proxy = start_proxy(pulsar=sink, config=f'[limits]\n{key} = "200ms"')
    with Connection(proxy.port) as client:
        assert (client.greet() if greets else client).ask(sent) is None
    proxy.wait_for_log(cause)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"GET / HTTP/1.1\r\n", "seems to speak HTTP"),
        (b"\x16\x03\x01\x02\x00", "seems to speak TLS"),
        (b"PROXY TCP4 ", "seems to speak the PROXY protocol"),
        (b"\0\0\0\x0a\0\x12\0\0\0\0\0\x01\0\0", "expected a Pulsar client's Connect"),
    ],
)
def test_a_client_of_another_protocol_is_named(sink, start_proxy, sent, cause):
    proxy = start_proxy(pulsar=sink)
    with Connection(proxy.port) as client:
        assert client.ask(sent) is None
    proxy.wait_for_log(cause)


def test_connections_and_producers_are_limited(sink, start_proxy):
    proxy = start_proxy(pulsar=sink, config="[limits]\nconnections = 1\nproducers_per_connection = 1")
    with Connection(proxy.port) as first:
        assert first.produce_to("one").ask(raw.producer_frame("two", producer=1)) == raw.ERROR
        with Connection(proxy.port) as second:
            assert second.read() is None
        assert first.ask(raw.send_frame(b"text")) == raw.RECEIPT
    proxy.wait_for_log("limits.connections")


def test_a_bomb_is_refused_whatever_size_it_declares(sink, start_proxy):
    proxy = start_proxy(pulsar=sink, config='[limits]\nmessage_size = "2 MiB"')
    with Connection(proxy.port) as client:
        client.produce_to("bombs")
        for declared in (0, 100, 8 << 20):
            assert client.ask(raw.bomb_frame(8 << 20, declared)) == raw.SEND_ERROR
        assert client.ask(raw.send_frame(b"text")) == raw.RECEIPT
    assert proxy.metric("schemagate_violations_total", reason="too_large") == 2


def test_running_out_of_file_descriptors_is_survived(sink, start_proxy, cleanup):
    proxy = start_proxy(pulsar=sink)
    healthy = cleanup.enter_context(Connection(proxy.port)).produce_to("healthy")
    resource.prlimit(proxy.process.popen.pid, resource.RLIMIT_NOFILE, (64, 64))
    crowd = [socket.create_connection((HOST, proxy.port)) for _ in range(100)]
    proxy.wait_for_log("cannot accept a connection")
    assert healthy.ask(raw.send_frame(b"text")) == raw.RECEIPT
    for member in crowd:
        member.close()
    proxy.wait_for_metric("schemagate_connections_accepted_total", 101)
    proxy.process.wait_until(lambda: proxy.metric("schemagate_connections") == 1, "the crowd to leave")
    assert still_serves(proxy)
