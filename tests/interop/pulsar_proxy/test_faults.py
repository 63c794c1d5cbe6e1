"""Faults under load. After each, the topic holds everything acknowledged, in order, and nothing invalid."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pulsar
import pytest

from harness.broker import QUIET, Standalone, rest_path
from harness.net import wait_for
from harness.relay import Relay

from .traffic import (
    Load,
    acknowledged,
    assert_diverted,
    assert_exact,
    assert_nothing_lost,
    assert_verdicts,
    order,
    order_topic,
    orders,
    slow,
    stored,
)

CLIENTS = {"java": {"batch": 10}, "python": {}, "go": {"batch": 10, "compression": "LZ4"}}

with_and_without_deduplication = pytest.mark.parametrize(
    "deduplicated",
    [pytest.param(True, id="deduplicated"), pytest.param(False, id="plain", marks=pytest.mark.slow)],
)


def producers_on(broker, connect, url, deduplicated):
    namespace = broker.namespace(deduplicationEnabled=deduplicated)
    return [
        connect(client, url).producer(order_topic(broker, namespace), name=client, sendTimeoutMs=0, **options)
        for client, options in CLIENTS.items()
    ]


def divert_orders_to(quarantine):
    return f'[[topic]]\nmatch = "*/orders-*"\nmode = "divert"\nquarantine = "{quarantine}"'


def endure(load, *faults):
    with load:
        for fault in faults:
            load.wait_for_progress()
            fault()
        load.wait_for_progress()


def survive(broker, producers, *faults, once):
    endure(Load(producers), *faults)
    for producer in producers:
        assert_nothing_lost(broker, producer, once=once)


def test_a_stopped_proxy_duplicates_nothing_even_without_deduplication(broker, proxy, connect):
    def restart():
        assert proxy.stop() == 0
        proxy.start()

    producers = producers_on(broker, connect, proxy.url, deduplicated=False)
    survive(broker, producers, restart, restart, once=True)
    assert "drain_timeout" not in proxy.log()


@with_and_without_deduplication
def test_a_killed_proxy(broker, proxy, connect, deduplicated):
    def restart():
        proxy.kill()
        proxy.start()

    survive(
        broker, producers_on(broker, connect, proxy.url, deduplicated), restart, restart, once=deduplicated
    )


def cut_mid_frame(relay, *, requests):
    """Cuts as many busy connections as there are clients, each a few bytes short of the end of a read."""
    chance, left, done = random.Random(1), threading.Semaphore(len(CLIENTS)), []

    def on_data(link, upstream, data):
        if upstream == requests and len(data) > 100 and left.acquire(blocking=False):
            done.append(link)
            (link.server if upstream else link.client).sendall(data[: -chance.randint(1, 12)])
            link.cut()
        return data

    relay.on_data = on_data
    wait_for(lambda: len(done) == len(CLIENTS), "the cuts")


@pytest.fixture(params=["client-side", "broker-side"])
def fragile(request, broker, start_proxy, cleanup):
    """Starts a proxy with a relay on one side. Gives the clients' URL, and a cut in each direction."""

    def start(**options):
        if request.param == "client-side":
            relay = cleanup.enter_context(Relay(start_proxy(pulsar=broker.url, **options).port))
            url = relay.url
        else:
            relay = cleanup.enter_context(Relay(broker.port))
            url = start_proxy(pulsar=relay.url, **options).url
        return url, [partial(cut_mid_frame, relay, requests=requests) for requests in (True, False)]

    return start


@with_and_without_deduplication
def test_connections_cut_in_the_middle_of_a_frame(broker, fragile, connect, deduplicated):
    url, cuts = fragile()
    survive(broker, producers_on(broker, connect, url, deduplicated), *cuts, once=deduplicated)


@pytest.mark.slow
def test_connections_cut_while_diverting(broker, fragile, connect):
    quarantine = broker.topic("rejected")
    url, cuts = fragile(config=divert_orders_to(quarantine))
    producers = producers_on(broker, connect, url, deduplicated=True)
    endure(Load(producers), *cuts * 3)
    assert_diverted(broker, producers, quarantine)
    assert not [outcome for producer in producers for outcome in producer.history if outcome.error]


@pytest.mark.slow
@with_and_without_deduplication
@pytest.mark.parametrize("client", ["java", "go"])
def test_connections_cut_between_chunks(broker, fragile, connect, client, deduplicated):
    url, cuts = fragile()
    topic = order_topic(broker, broker.namespace(deduplicationEnabled=deduplicated))
    with connect(client, url) as driver:
        producer = driver.producer(topic, name=client, chunkSize=1000, sendTimeoutMs=0)
        endure(Load([producer], size=4500), *cuts * 2)
        assert_verdicts(producer, order())
    # The C++ library's reader drops a message whose first chunks were sent twice. Java's starts it afresh.
    found = connect("java", broker.url).consume("Reader", topic)
    assert_nothing_lost(broker, producer, once=deduplicated, found=found)


@with_and_without_deduplication
def test_an_unloaded_topic(broker, proxy, connect, deduplicated):
    producers = producers_on(broker, connect, proxy.url, deduplicated)

    def unload():
        for producer in producers:
            broker.request_until_ok("PUT", f"/admin/v2/{rest_path(producer.topic)}/unload")

    survive(broker, producers, unload, unload, once=deduplicated)


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    with Standalone(tmp_path_factory.mktemp("own-broker")) as started:
        yield started


@pytest.mark.slow
@with_and_without_deduplication
def test_a_killed_broker(own_broker, start_proxy, connect, deduplicated):
    proxy = start_proxy(pulsar=own_broker.url)

    def restart():
        own_broker.close()
        assert proxy.get("/live").ok
        own_broker.start()

    survive(
        own_broker, producers_on(own_broker, connect, proxy.url, deduplicated), restart, once=deduplicated
    )


@pytest.mark.slow
@with_and_without_deduplication
def test_a_paused_broker(own_broker, start_proxy, connect, deduplicated):
    config = 'schema_refresh = "200ms"\n[limits]\nregistry_timeout = "3s"'
    proxy = start_proxy(pulsar=own_broker.url, config=config)

    def pause():
        errors = proxy.metric("schemagate_registry_errors_total")
        own_broker.process.signal(signal.SIGSTOP)
        try:
            proxy.wait_for_metric("schemagate_registry_errors_total", errors + 1)
            assert proxy.get("/live").ok
        finally:
            own_broker.process.signal(signal.SIGCONT)

    survive(own_broker, producers_on(own_broker, connect, proxy.url, deduplicated), pause, once=deduplicated)


class OwnConnections:
    """Can hold up the connections that the proxy makes as itself, for schemas and quarantine topics."""

    def __init__(self, relay):
        self._own = {}
        self._flowing = threading.Event()
        self._flowing.set()
        self.hang, self.release = self._flowing.clear, self._flowing.set
        relay.on_data = self._on_data

    def _on_data(self, link, _, data):
        # The first bytes are a `Connect`, which names the client library.
        if self._own.setdefault(link, not any(name in data for name in (b"Pulsar-", b"pulsar-rs"))):
            self._flowing.wait()
        return data


@pytest.fixture
def slow_link(broker, cleanup):
    """A relay for the proxy to reach the broker through."""
    return cleanup.enter_context(Relay(broker.port))


@pytest.mark.parametrize("client", ["java", *slow("python", "go", "node")])
def test_schema_lookups_that_hang(broker, start_proxy, connect, cleanup, slow_link, client):
    registry = OwnConnections(slow_link)
    cleanup.callback(registry.release)
    proxy = start_proxy(
        pulsar=slow_link.url, config='schema_refresh = "200ms"\n[limits]\nregistry_timeout = "1s"'
    )
    driver = connect(client, proxy.url)
    cached = driver.producer(order_topic(broker))
    assert_verdicts(cached, order())

    registry.hang()
    proxy.wait_for_metric("schemagate_registry_errors_total", 1)
    assert_verdicts(cached, *orders(5, invalid_at=[2]))

    def produce_to_a_new_topic():
        producer = driver.producer(uncached)
        assert_verdicts(producer, *orders(5, invalid_at=[0, 2]))
        return producer

    uncached = order_topic(broker)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(produce_to_a_new_topic)
        try:
            errors = proxy.metric("schemagate_registry_errors_total")
            proxy.wait_for_metric("schemagate_registry_errors_total", errors + 3)
            assert not waiting.done(), waiting.result().history
            assert stored(broker, uncached) == []
        finally:
            registry.release()
        assert_exact(broker, waiting.result())
    assert_exact(broker, cached)


@pytest.mark.parametrize("client", ["python", pytest.param("node", marks=pytest.mark.slow)])
def test_a_producer_closed_before_its_first_receipt_loses_nothing(
    broker, start_proxy, connect, cleanup, slow_link, client
):
    """The C++ library then numbers new sends from the broker's `last_sequence_id` again."""
    registry = OwnConnections(slow_link)
    cleanup.callback(registry.release)
    proxy = start_proxy(pulsar=slow_link.url, config='[limits]\nregistry_timeout = "3s"')
    topic = order_topic(broker, broker.namespace(deduplicationEnabled=True))
    registry.hang()
    producer = connect(client, proxy.url).producer(topic)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(assert_verdicts, producer, *orders(12), window=4)
        try:
            proxy.wait_for_log("closed a producer")
        finally:
            registry.release()
        sending.result()
    assert_exact(broker, producer)


def test_audit_holds_nothing_up_while_schema_lookups_hang(broker, start_proxy, connect, cleanup, slow_link):
    registry = OwnConnections(slow_link)
    cleanup.callback(registry.release)
    proxy = start_proxy("--mode", "audit", pulsar=slow_link.url, config='[limits]\nregistry_timeout = "10m"')
    registry.hang()
    with connect("java", proxy.url) as driver:
        producer = driver.producer(order_topic(broker))
        assert producer.send(*orders(5, invalid_at=[2])) == [None] * 5
    # The audit outlives the producer, and ends once the schema comes.
    registry.release()
    for result, count in (("valid", 4), ("invalid", 1)):
        proxy.wait_for_metric("schemagate_messages_total", count, topic=producer.topic, result=result)


def test_a_client_that_never_reads(broker, start_proxy, connect, cleanup):
    proxy = start_proxy(pulsar=broker.url, config='[limits]\nmemory = "16MiB"\nstall_timeout = "3s"')
    relay = cleanup.enter_context(Relay(proxy.port))
    deaf = pulsar.Client(relay.url, logger=QUIET)
    cleanup.callback(deaf.shutdown)
    flood = broker.topic("flood")
    deaf.subscribe(flood, "deaf")
    cleanup.callback(broker.admin, "DELETE", rest_path(flood), force=True)

    def stop_reading():
        relay.pause(requests=False)
        direct = broker.client.create_producer(flood)
        for _ in range(64):
            direct.send(bytes(1 << 20))
            assert proxy.metric("schemagate_buffer_bytes") <= 16 << 20
        direct.close()
        proxy.wait_for_metric("schemagate_connections_failed_total", 1)

    survive(broker, producers_on(broker, connect, proxy.url, False), stop_reading, once=True)


@pytest.mark.parametrize("policy", ["producer_exception", "producer_request_hold"])
def test_a_full_quarantine_topic(broker, start_proxy, connect, policy):
    namespace = broker.namespace()
    # Before the topic is loaded, since a loaded one takes in its namespace's policies in the background.
    broker.admin("POST", f"namespaces/{namespace}/backlogQuota", {"limitSize": 10_000, "policy": policy})
    quarantine = broker.topic("rejected", namespace)
    broker.admin("PUT", f"{rest_path(quarantine)}/subscription/triage")
    direct = broker.client.create_producer(quarantine)
    direct.send(bytes(20_000), properties={"marker": "ballast"})
    direct.close()

    rule = divert_orders_to(quarantine)
    proxy = start_proxy(pulsar=broker.url, config=f'[limits]\nquarantine_timeout = "500ms"\n{rule}')
    proxy.expected_errors.append("quarantine")
    producers = producers_on(broker, connect, proxy.url, deduplicated=True)

    def diverted():
        return [message for producer in producers for message in acknowledged(producer) if not message.valid]

    with Load(producers) as load:
        load.wait_for_progress()
        assert not diverted()
        assert proxy.metric("schemagate_quarantine_errors_total") > 0
        broker.admin("DELETE", f"namespaces/{namespace}/backlogQuota")
        wait_for(diverted, "the quarantine to take messages again")
        load.wait_for_progress()

    assert_diverted(broker, producers, quarantine)


@pytest.mark.parametrize("delay", [0.7, 1.1, *slow(0.2, 0.4, 0.5, 0.9, 1.0, 1.5)])
@pytest.mark.parametrize("client", ["python", *slow("node", "java", "go")])
def test_a_slow_broker_and_a_send_timeout(broker, start_proxy, connect, slow_link, client, delay):
    """The C++ library crashes if it is told of a refusal after that send has timed out."""
    producer = connect(client, start_proxy(pulsar=slow_link.url).url).producer(
        order_topic(broker), sendTimeoutMs=1000
    )
    wait_for(lambda: producer.send(order()) == [None], "a first receipt")
    slow_link.delay = delay
    producer.send(*orders(12, invalid_at=(1, 4, 5, 9)), window=4)
    slow_link.delay = 0
    wait_for(lambda: producer.send(order()) == [None], "the producer to go on")
    assert_nothing_lost(broker, producer, once=False)
