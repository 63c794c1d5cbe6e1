"""Each client's sends, with invalid records among them."""

import contextlib
import uuid

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from harness.net import wait_for

from .drivers import CLIENTS, Record, send
from .gate import assert_promises_kept


@pytest.mark.parametrize("client", CLIENTS)
def test_a_topic_holds_just_what_was_acknowledged(client, kafka, relay, start_gate, produce):
    # Late replies keep several requests in flight.
    relay.delay = 0.01
    gate = start_gate(relay.address)
    orders = gate.orders(kafka.topic(partitions=2))
    after = orders.good(5) + orders.good(5, partition=1)
    sent = produce(client, gate.bootstrap, orders.mixed(120, partitions=2), after, pauseMs=1)
    assert_promises_kept(kafka, sent, orders.topic, partitions=2)
    assert sent.errors[-len(after) :] == [None] * len(after)


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
@pytest.mark.parametrize("client", CLIENTS)
def test_compressed_batches_are_opened(client, compression, kafka, gate, produce):
    orders = gate.orders(kafka.topic())
    sent = produce(
        client, gate.bootstrap, orders.good(9), orders.bad(), orders.good(9), compression=compression
    )
    assert [bool(error) for error in sent.errors] == [False] * 9 + [True] + [False] * 9
    assert_promises_kept(kafka, sent, orders.topic)


def test_java_shows_the_reason_and_the_log_holds_it_too(kafka, gate, produce):
    orders = gate.orders(kafka.topic())
    [error] = produce("java", gate.bootstrap, orders.bad()).errors
    assert "InvalidRecordException: SchemaValidationError: amount: expected" in error
    assert f"(topic {orders.topic}, JSON id {orders.schema_id})" in error
    gate.wait_for_log(f'topic="{orders.topic}"')
    assert "apache-kafka-java" in gate.log()
    assert "lots" not in error + gate.log()
    assert gate.count(orders.topic, "invalid") == 1


@pytest.mark.parametrize("client", CLIENTS)
def test_a_transaction_with_an_invalid_record_leaves_nothing(client, kafka, gate, produce):
    orders = gate.orders(kafka.topic())
    rounds = [orders.good(3), orders.good(3) + orders.bad(), orders.good(3), orders.good(3)]
    sent = produce(client, gate.bootstrap, *rounds, transaction=uuid.uuid4().hex)
    # librdkafka may fail the third as well, as it does after a broker's own refusal.
    assert [bool(sent.commits[index]) for index in (0, 1, 3)] == [False, True, False]
    committed = [
        one.value for each, error in zip(rounds, sent.commits, strict=True) if not error for one in each
    ]
    wait_for(lambda: kafka.values(orders.topic) == committed, "the committed records")


def test_with_acks_0_only_the_invalid_records_are_dropped(kafka, gate):
    orders = gate.orders(kafka.topic())
    records = orders.mixed(200)
    settings = {"acks": 0, "batch.num.messages": 20, "compression.type": "lz4"}
    producer = Producer({"bootstrap.servers": gate.bootstrap} | settings)
    assert not any(send(producer, [record._asdict() for record in records]))
    valid = [record.value for record in records if b"lots" not in record.value]
    wait_for(lambda: kafka.values(orders.topic) == valid, "the valid records")
    gate.wait_for_metric("schemagate_messages_total", 200 - len(valid), topic=orders.topic, result="invalid")


def test_a_topic_with_no_subject_passes_unchecked(kafka, gate, produce):
    plain, forgotten = kafka.topic(), kafka.topic()
    sent = produce("go", gate.bootstrap, [Record(plain, b"anything"), Record(forgotten, b"\0\0\0\0\7{}")])
    assert sent.errors == [None, None]
    assert (gate.count(plain, "unchecked"), gate.count(forgotten, "unchecked")) == (1, 1)
    warnings = "".join(line for line in gate.log().splitlines() if "pass unchecked" in line)
    assert forgotten in warnings and plain not in warnings


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_consumer_group_stays_behind_the_proxy(protocol, kafka, gate, produce):
    orders = gate.orders(kafka.topic())
    records = orders.good(20)
    produce("go", gate.bootstrap, records)
    group = {"group.id": orders.topic, "group.protocol": protocol, "auto.offset.reset": "earliest"}
    with contextlib.closing(Consumer({"bootstrap.servers": gate.bootstrap} | group)) as consumer:
        consumer.subscribe([orders.topic])
        assert [message.value() for message in consumer.consume(20, 120)] == [one.value for one in records]
        consumer.commit(asynchronous=False)
        assert consumer.committed([TopicPartition(orders.topic, 0)], 120)[0].offset == 20
    admin = AdminClient({"bootstrap.servers": gate.bootstrap})
    coordinator = admin.describe_consumer_groups([orders.topic])[orders.topic].result().coordinator
    [node] = admin.describe_cluster().result().nodes
    expected = (gate.host, int(gate.bootstrap.rpartition(":")[2]) + 2)
    assert (coordinator.host, coordinator.port) == (node.host, node.port) == expected


@pytest.mark.slow
def test_kafkas_own_tools_work(kafka, gate):
    topic = kafka.topic()
    server = ("--bootstrap-server", gate.bootstrap)
    load = ("--topic", topic, "--num-records", 5000, "--throughput", -1, "--record-size", 900)
    assert "5000 records sent" in kafka.tool("ProducerPerformance", *server, *load)
    assert gate.host in kafka.tool("ClusterTool", "list-endpoints", *server)
    share = (
        "--entity-type",
        "groups",
        "--entity-name",
        topic,
        "--add-config",
        "share.auto.offset.reset=earliest",
    )
    kafka.tool("ConfigCommand", *server, "--alter", *share)
    consume = ("--topic", topic, "--group", topic, "--max-messages", 50)
    assert len(kafka.tool("consumer.ConsoleShareConsumer", *server, *consume).splitlines()) == 50
