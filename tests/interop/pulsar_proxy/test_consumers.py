"""Every way of reading works through the proxy as it does without."""

import pulsar
import pytest
from pulsar.schema import BytesSchema

from harness.broker import QUIET, rest_path
from harness.net import wait_for

from .traffic import ORDER, assert_verdicts, declared, numbers, order, order_topic

SUBSCRIPTIONS = ["Exclusive", "Shared", "Failover", "Key_Shared"]


def fill(driver, topic, count=30):
    messages = [order() for _ in range(count)]
    for message in messages:
        message.options["key"] = str(message.n)
    assert_verdicts(driver.producer(topic, schema=declared(ORDER)), *messages, window=100)
    return messages


@pytest.fixture
def python_client(proxy, cleanup):
    client = pulsar.Client(proxy.url, logger=QUIET)
    cleanup.callback(client.shutdown)
    return client


def wait_for_acknowledgements(broker, topic, subscription):
    def backlog():
        stats = broker.admin("GET", f"{rest_path(topic)}/stats", getPreciseBacklog=True)
        return stats["subscriptions"][subscription]["msgBacklog"]

    wait_for(lambda: backlog() == 0, "the acknowledgements to arrive")


@pytest.mark.parametrize("kind", [*SUBSCRIPTIONS, "Reader", "TableView"])
def test_java(broker, proxy, connect, kind):
    driver, topic = connect("java", proxy.url), order_topic(broker)
    messages = fill(driver, topic)
    assert driver.consume(kind, topic, len(messages)) == numbers(messages)
    if kind in SUBSCRIPTIONS:
        wait_for_acknowledgements(broker, topic, kind)


def test_java_pattern(broker, proxy, connect):
    driver, namespace = connect("java", proxy.url), broker.namespace()
    messages = fill(driver, order_topic(broker, namespace)) + fill(driver, order_topic(broker, namespace))
    fill(driver, broker.topic("other", namespace))
    assert sorted(driver.consume("Pattern", f"persistent://{namespace}/orders.*", 60)) == numbers(messages)


@pytest.mark.parametrize("kind", SUBSCRIPTIONS)
def test_python_subscription(broker, proxy, connect, python_client, kind):
    topic = order_topic(broker)
    consumer = python_client.subscribe(topic, kind, getattr(pulsar.ConsumerType, kind.replace("_", "")))
    messages = fill(connect("python", proxy.url), topic)
    received = [consumer.receive(60_000) for _ in messages]
    assert [message.data() for message in received] == [message.data for message in messages]
    assert numbers(received) == numbers(messages)
    for message in received:
        consumer.acknowledge(message)
    wait_for_acknowledgements(broker, topic, kind)


def test_python_reader_seeks(broker, proxy, connect, python_client):
    topic = order_topic(broker)
    messages = fill(connect("python", proxy.url), topic)
    reader = python_client.create_reader(topic, pulsar.MessageId.earliest)
    first_pass = [reader.read_next(60_000) for _ in messages]
    assert numbers(first_pass) == numbers(messages)
    # A seek makes the broker close the consumer, which then looks the topic up again.
    reader.seek(first_pass[9].message_id())
    assert numbers(reader.read_next(60_000) for _ in messages[10:]) == numbers(messages[10:])


def test_python_table_view(broker, proxy, connect, python_client):
    topic = order_topic(broker)
    messages = fill(connect("python", proxy.url), topic)
    view = python_client.create_table_view(topic, schema=BytesSchema())
    assert len(view) == len(messages)
    assert view.get(str(messages[7].n)) == messages[7].data
