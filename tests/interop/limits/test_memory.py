"""Peak memory under abuse, with the default limits. Run with `-s` to see the figures."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.net import wait_for

from . import raw
from .memory import peak, resident
from .raw import Connection

pytestmark = pytest.mark.slow
LARGE = raw.send_frame(b"x" * 5_000_000)


@contextlib.contextmanager
def healthy_producer(proxy):
    """Sends throughout, and fails unless every send is acknowledged."""
    done = threading.Event()

    def keep_sending():
        with Connection(proxy.port) as client:
            client.produce_to("healthy")
            while not done.wait(0.02):
                assert client.ask(raw.send_frame(b"text")) == raw.RECEIPT

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(keep_sending)
        try:
            yield
        finally:
            done.set()
        sending.result()


def misbehave(proxy, stack):
    """1,000 connections: junk, silence, and half-sent frames before and after a handshake."""
    dice = random.Random(1)
    for number in range(1000):
        client = stack.enter_context(Connection(proxy.port))
        junk = [dice.randbytes(2000), b"", raw.connect_frame(b"x" * 100_000)[:-1], LARGE[:60_000]][number % 4]
        if number % 4 == 3:
            client.greet()
        with contextlib.suppress(ConnectionError):
            client.socket.sendall(junk)


def send_each(proxy, frames, expected):
    with Connection(proxy.port) as client:
        client.produce_to("heavy")
        assert [client.ask(frame) for frame in frames] == [expected] * len(frames)


def name_topics(proxy, count):
    with Connection(proxy.port) as client:
        client.greet()
        for start in range(0, count, 500):
            ids = range(start, start + 500)
            client.socket.sendall(b"".join(raw.producer_frame(f"name-{id_}", id_) for id_ in ids))
            assert {client.read() for _ in ids} == {raw.PRODUCER_SUCCESS}
            closes = (raw.frame(raw.CLOSE_PRODUCER, {1: id_, 2: id_}) for id_ in ids)
            client.socket.sendall(b"".join(raw.send_frame(b"text", id_) for id_ in ids) + b"".join(closes))
            assert {client.read() for _ in range(2 * len(ids))} == {raw.RECEIPT, raw.SUCCESS}


def test_junk_and_stalled_connections_take_under_64_mib(sink, start_proxy, cleanup):
    proxy = start_proxy(pulsar=sink)
    with healthy_producer(proxy):
        misbehave(proxy, cleanup)
        proxy.wait_for_metric("schemagate_connections_failed_total", 750)
    print(f"peak {peak(proxy):.0f} MiB")
    assert peak(proxy) < 64


def test_everything_at_once_takes_under_256_mib_and_gives_it_back(sink, start_proxy):
    proxy = start_proxy(pulsar=sink)
    bombs = [raw.bomb_frame(200 << 20, declared) for declared in (0, 1000, 47 << 20, 200 << 20)]
    with healthy_producer(proxy), ThreadPoolExecutor(221) as pool:
        with contextlib.ExitStack() as stack:
            work = [pool.submit(send_each, proxy, [LARGE] * 3, raw.RECEIPT) for _ in range(200)]
            work += [pool.submit(send_each, proxy, bombs, raw.SEND_ERROR) for _ in range(20)]
            work.append(pool.submit(name_topics, proxy, 100_000))
            misbehave(proxy, stack)
            proxy.wait_for_metric("schemagate_connections_failed_total", 750)
        for job in work:
            job.result()
    print(f"peak {peak(proxy):.0f} MiB")
    assert peak(proxy) < 256
    assert proxy.get("/metrics").text.count("schemagate_message_bytes_total{") <= 2001
    wait_for(lambda: proxy.metric("schemagate_buffer_bytes") == 0, "the budget to be free")
    wait_for(lambda: resident(proxy) < 128, "the memory to return", timeout=60)
    print(f"afterwards {resident(proxy):.0f} MiB")
