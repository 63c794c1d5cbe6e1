"""Two brokers, whose look-ups would lead a client past the proxy, and two replicas of the proxy."""

import struct

import pulsar
import pytest

from harness.broker import QUIET, rest_path
from harness.net import HOST, free_port
from harness.relay import Relay

from .cluster import Cluster
from .traffic import (
    ORDER,
    Load,
    acknowledged,
    assert_exact,
    assert_nothing_lost,
    assert_verdicts,
    declared,
    numbers,
    order_topic,
    orders,
)

CLIENTS = ["java", "python", "go", "node", "rust"]
# This one names a topic's next broker when it closes a producer or a consumer.
EXTENSIBLE = "org.apache.pulsar.broker.loadbalance.extensions.ExtensibleLoadManagerImpl"


@pytest.fixture(
    scope="module",
    params=[
        pytest.param({}, id="modular"),
        pytest.param({"loadManagerClassName": EXTENSIBLE}, id="extensible", marks=pytest.mark.slow),
    ],
)
def cluster(request, tmp_path_factory):
    with Cluster(
        tmp_path_factory.mktemp("cluster"), request.param | {"haProxyProtocolEnabled": "true"}
    ) as started:
        yield started


def topic_on(cluster, member):
    topic = order_topic(cluster.first, cluster.first.namespace(deduplicationEnabled=True))
    cluster.move(topic, member)
    return topic


def producers_of_one_bundle(cluster, connect, url, clients):
    namespace = cluster.first.namespace(deduplicationEnabled=True)
    return [
        connect(client, url).producer(order_topic(cluster.first, namespace), name=client)
        for client in clients
    ]


def test_a_plain_relay_is_bypassed(cluster, connect, cleanup):
    """The control for the tests below."""
    relay = cleanup.enter_context(Relay(cluster.first.port))
    driver = connect("java", relay.url)
    driver.producer(topic_on(cluster, cluster.second))
    assert cluster.second.port in driver.peer_ports()


@pytest.mark.parametrize("client", CLIENTS)
def test_a_redirect_stays_inside_the_proxy(cluster, start_proxy, connect, client):
    # Of two brokers, one is not the leader, and redirects the look-up of a topic that has no owner yet.
    for member in (cluster.first, cluster.second):
        proxy = start_proxy(pulsar=member.url)
        topic = cluster.first.topic("orders", cluster.first.namespace())
        with connect(client, proxy.url) as driver:
            producer = driver.producer(topic, schema=declared(ORDER))
            assert_verdicts(producer, *orders(3, invalid_at=[1]))
            assert driver.peer_ports() == {proxy.port}
        assert_exact(cluster.first, producer)


def test_topics_move_under_load(cluster, start_proxy, connect, cleanup):
    proxy = start_proxy(pulsar=cluster.first.url)
    producers = producers_of_one_bundle(cluster, connect, proxy.url, CLIENTS)
    followed = producers[0]
    client = pulsar.Client(proxy.url, logger=QUIET)
    cleanup.callback(client.shutdown)
    reader = client.create_reader(followed.topic, pulsar.MessageId.earliest, receiver_queue_size=1_000_000)
    with Load(producers) as load:
        for _ in range(2):
            load.wait_for_progress()
            cluster.move(followed.topic, cluster.other(cluster.owner(followed.topic)))
        load.wait_for_progress()
    for producer in producers:
        assert producer.driver.peer_ports() == {proxy.port}, producer.driver.name
        assert_nothing_lost(cluster.first, producer, once=True)
    expected = numbers(acknowledged(followed))
    assert numbers(reader.read_next(60_000) for _ in expected) == expected


@pytest.mark.parametrize("client", CLIENTS)
def test_a_lookup_on_one_replica_and_its_connection_on_another(
    cluster, start_proxy, connect, cleanup, client
):
    looked_up_on, connected_to = (start_proxy(pulsar=cluster.first.url) for _ in range(2))
    balancer = cleanup.enter_context(Relay(looked_up_on.port, *[connected_to.port] * 100))
    driver = connect(client, balancer.url)
    producer = driver.producer(topic_on(cluster, cluster.second))
    assert_verdicts(producer, *orders(3, invalid_at=[1]))
    assert_exact(cluster.first, producer)
    assert driver.peer_ports() == {balancer.port}
    valid = [
        each.metric("schemagate_messages_total", result="valid") for each in (looked_up_on, connected_to)
    ]
    assert valid == [0, 2]


def test_the_first_of_several_hosts_may_be_down(cluster, start_proxy, connect):
    proxy = start_proxy(pulsar=f"pulsar://{HOST}:{free_port()},{HOST}:{cluster.second.port}")
    producer = connect("java", proxy.url).producer(topic_on(cluster, cluster.first))
    assert_verdicts(producer, *orders(3, invalid_at=[1]))
    assert_exact(cluster.first, producer)


PROXY_HEADERS = {
    "v1": b"PROXY TCP4 127.0.0.77 127.0.0.1 4711 6650\r\n",
    "v2": b"\r\n\r\n\0\r\nQUIT\n\x21\x11"
    + struct.pack("!H8B2H", 12, 127, 0, 0, 77, 127, 0, 0, 1, 4711, 6650),
}


@pytest.mark.parametrize("version", PROXY_HEADERS)
def test_the_proxy_protocol_carries_a_clients_address(cluster, start_proxy, connect, cleanup, version):
    config = "[pulsar]\nproxy_protocol = true\nbroker_proxy_protocol = true"
    proxy = start_proxy(pulsar=cluster.first.url, config=config)
    balancer = cleanup.enter_context(Relay(proxy.port))
    balancer.preamble = lambda _: PROXY_HEADERS[version]
    producer = connect("java", balancer.url).producer(topic_on(cluster, cluster.second))
    assert_verdicts(producer, *orders(3, invalid_at=[1]))
    proxy.wait_for_log("127.0.0.77")
    [publisher] = cluster.first.admin("GET", f"{rest_path(producer.topic)}/stats")["publishers"]
    assert "127.0.0.77:4711" in publisher["address"]


@pytest.mark.slow
def test_a_broker_leaves_and_joins_under_load(cluster, start_proxy, connect):
    proxy = start_proxy(pulsar=f"{cluster.second.url},{HOST}:{cluster.first.port}")
    producers = producers_of_one_bundle(cluster, connect, proxy.url, ["java", "python", "go"])
    with Load(producers) as load:
        # Even with no proxy, a C++ producer that is moved before its first receipt reuses sequence ids.
        load.wait_for_progress()
        cluster.move(producers[0].topic, cluster.second)
        load.wait_for_progress()
        cluster.second.process.stop()
        load.wait_for_progress()
        cluster.second.start()
        cluster.second.wait()
        cluster.move(producers[0].topic, cluster.second)
        load.wait_for_progress()
    for producer in producers:
        assert producer.driver.peer_ports() == {proxy.port}
        assert_nothing_lost(cluster.first, producer, once=True)
