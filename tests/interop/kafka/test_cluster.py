"""Three brokers, and their ports."""

import contextlib
import json
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, ElectionType, TopicPartition

from harness.net import wait_for

from .cluster import Cluster
from .drivers import CLIENTS
from .gate import assert_promises_kept


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("three"), nodes=3) as cluster:
        yield cluster


def prepare_move(cluster, topic, replicas, folder):
    plan = folder / "plan.json"
    plan.write_text(
        json.dumps({"version": 1, "partitions": [{"topic": topic, "partition": 0, "replicas": replicas}]})
    )
    server = ("--bootstrap-server", cluster.address)
    cluster.tool("reassign.ReassignPartitionsCommand", *server, "--execute", "--reassignment-json-file", plan)


def elect(cluster, topic, node):
    cluster.admin.elect_leaders(ElectionType.PREFERRED, [TopicPartition(topic, 0)]).result()
    wait_for(lambda: cluster.leader(topic) == node, "the new leader")


def consume_until(done, bootstrap, topic):
    """The values that a consumer gets, and the addresses of all the brokers that it has heard of."""
    values, addresses = [], set()

    def note(stats):
        addresses.update(broker["nodename"] for broker in json.loads(stats)["brokers"].values())

    settings = {"group.id": topic, "statistics.interval.ms": 50, "stats_cb": note}
    with contextlib.closing(Consumer({"bootstrap.servers": bootstrap} | settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while not done(values):
            values += [message.value() for message in consumer.consume(100, 0.1)]
    return values, addresses - {""}


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_no_client_leaves_the_proxy_when_the_leader_changes(client, three, start_gate, produce, tmp_path):
    gate = start_gate(three.address)
    orders = gate.orders(three.topic(replica_assignment=[[1, 2, 3]]))
    rounds = [one for _ in range(150) for one in (orders.good(20), orders.bad())] + [orders.good()]
    failed = threading.Event()
    with ThreadPoolExecutor() as pool:
        last = rounds[-1][0].value
        reading = pool.submit(
            consume_until, lambda got: failed.is_set() or last in got, gate.bootstrap, orders.topic
        )
        try:
            prepare_move(three, orders.topic, [2, 1, 3], tmp_path)
            sending = pool.submit(produce, client, gate.bootstrap, *rounds, pauseMs=1)
            gate.wait_for_metric("schemagate_messages_total", 40, topic=orders.topic, result="valid")
            elect(three, orders.topic, 2)
            sent = sending.result()
            assert [bool(error) for error in sent.errors] == [b"lots" in one.value for one in sent.records]
        except BaseException:
            failed.set()
            raise
        values, addresses = reading.result()
    assert_promises_kept(three, sent, orders.topic)
    assert values == sent.acknowledged(orders.topic)
    assert {address.partition(":")[0] for address in addresses} == {gate.host}
    assert gate.count(orders.topic, "valid") >= len(values)


def test_a_named_broker_is_served_before_any_client_has_looked_it_up(kafka, start_gate):
    """Even where the proxy has no role, and so cannot list the brokers itself."""
    broker = kafka.listener("SASL")
    gate = start_gate(broker, config=f'kafka.nodes.1 = "{broker}"')
    host, _, port = gate.bootstrap.partition(":")
    gate.wait_for_log("cannot list the Kafka brokers")
    with socket.create_connection((host, int(port) + 2), timeout=60) as client:
        client.sendall(struct.pack(">ihhih", 10, 18, 0, 7, -1))
        assert client.makefile("rb").read(10)[4:] == struct.pack(">ih", 7, 0)
