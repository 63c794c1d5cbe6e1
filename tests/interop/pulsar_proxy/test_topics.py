"""Partitioned, non-persistent and dead-letter topics; delayed, keyed, encrypted and transactional sends."""

import pulsar
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.broker import rest_path
from harness.net import wait_for

from .traffic import (
    ORDER,
    acknowledged,
    assert_exact,
    assert_holds,
    assert_verdicts,
    declared,
    numbers,
    order,
    order_topic,
    orders,
    stored,
)


@pytest.mark.parametrize("client", ["java", "python", "go", "node", "rust"])
def test_partitioned(broker, proxy, connect, client):
    topic = order_topic(broker)
    broker.admin("PUT", f"{rest_path(topic)}/partitions", 3)
    producer = connect(client, proxy.url).producer(topic)
    assert_verdicts(producer, *[order(valid=index % 7 != 3, key=f"key-{index}") for index in range(24)])
    partitions = [numbers(stored(broker, f"{topic}-partition-{index}")) for index in range(3)]
    assert all(held and held == sorted(held) for held in partitions)
    assert sorted(sum(partitions, [])) == numbers(acknowledged(producer))
    assert proxy.metric("schemagate_messages_total", topic=topic, result="valid") == 21


@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_non_persistent(broker, proxy, connect, cleanup, client):
    topic = "non-" + order_topic(broker)
    producer = connect(client, proxy.url).producer(topic)
    consumer = broker.client.subscribe(topic, "live")
    cleanup.callback(consumer.close)

    def ready():
        stats = broker.admin("GET", f"{rest_path(topic)}/stats")
        return stats["subscriptions"]["live"]["consumers"][0]["availablePermits"]

    wait_for(ready, "the consumer to ask for messages")
    assert_verdicts(producer, *orders(6, invalid_at=(0, 3)))
    assert numbers(consumer.receive(60_000) for _ in range(4)) == numbers(acknowledged(producer))


@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_delayed_and_keyed(broker, proxy, connect, client):
    producer = connect(client, proxy.url).producer(order_topic(broker), schema=declared(ORDER), batch=5)
    assert_verdicts(producer, *orders(3, invalid_at=[1], delayMs=3_600_000, key="customer-7"))
    assert_exact(broker, producer)
    assert [message.partition_key() for message in stored(broker, producer.topic)] == ["customer-7"] * 2


@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_a_terminated_topic_fails_sends_as_it_does_without_the_proxy(broker, proxy, connect, client):
    errors = []
    for url in (broker.url, proxy.url):
        with connect(client, url) as driver:
            producer = driver.producer(order_topic(broker))
            assert_verdicts(producer, order())
            broker.admin("POST", f"{rest_path(producer.topic)}/terminate")
            errors += producer.send(order())
    # Go may have closed the producer for it already.
    assert all("terminated" in error.lower() or "ProducerClosed" in error for error in errors), errors


def test_invalid_messages_reach_the_retry_and_dead_letter_topics(broker, proxy, connect, drivers):
    topic = order_topic(broker)
    messages = orders(3, invalid_at=[1])
    with drivers["java"].connect(broker.url) as direct:
        direct.producer(topic, schema=declared(ORDER)).send(*messages)
    for suffix in ("RETRY", "DLQ"):
        broker.upload_schema(f"{topic}-worker-{suffix}", "AVRO", ORDER)
    connect("java", proxy.url).consume("DeadLetter", topic, len(messages))
    assert_holds(broker, f"{topic}-worker-RETRY", messages)
    assert_holds(broker, f"{topic}-worker-DLQ", messages)
    assert proxy.metric("schemagate_messages_total", topic=f"{topic}-worker-DLQ") == len(messages)


@pytest.fixture(scope="module")
def key_pair(tmp_path_factory):
    key = rsa.generate_private_key(65537, 2048)
    public, private = (tmp_path_factory.mktemp("encryption") / name for name in ("public.pem", "private.pem"))
    pem = serialization.Encoding.PEM
    public.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
    plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    private.write_bytes(key.private_bytes(pem, *plain))
    return str(public), str(private)


def test_encrypted_payloads_need_a_rule_or_a_topic_with_no_schema(broker, start_proxy, connect, key_pair):
    enforced, allowed, free = order_topic(broker), order_topic(broker), broker.topic()
    proxy = start_proxy(pulsar=broker.url, config=f'[[topic]]\nmatch = "{allowed}"\nallow_encrypted = true')
    driver = connect("python", proxy.url)
    assert driver.producer(enforced, encryptionKey=key_pair[0]).send(order()) == ["ChecksumError"]
    assert stored(broker, enforced) == []

    for topic in (allowed, free):
        message = order()
        assert driver.producer(topic, encryptionKey=key_pair[0]).send(message) == [None]
        keys = pulsar.CryptoKeyReader(*key_pair)
        reader = broker.client.create_reader(topic, pulsar.MessageId.earliest, crypto_key_reader=keys)
        assert reader.read_next(60_000).data() == message.data
        reader.close()
        assert proxy.metric("schemagate_messages_total", topic=topic, result="unchecked") == 1
    assert_verdicts(driver.producer(allowed), order(valid=False))


@pytest.mark.parametrize("wait", [True, False], ids=["after-receipts", "at-once"])
@pytest.mark.parametrize("client", ["java", "go"])
def test_a_transaction_with_a_refused_send_never_commits(broker, proxy, connect, client, wait):
    producer = connect(client, proxy.url, transactions=True).producer(order_topic(broker), sendTimeoutMs=0)
    before, doomed, after = orders(3), orders(5, invalid_at=[3]), orders(3)
    assert producer.send_in_transaction(*before, wait=wait) is None
    assert producer.send_in_transaction(*doomed, wait=wait) is not None
    assert producer.send_in_transaction(*after, wait=wait) is None
    found = numbers(stored(broker, producer.topic))
    if client == "go":
        # With or without a proxy, consumers get the messages of a transaction that this client aborts.
        found = [n for n in found if n not in numbers(doomed[:3])]
    assert found == numbers(before + after)
