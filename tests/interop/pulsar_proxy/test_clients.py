"""Each client, by each way of sending: the topic holds exactly what was acknowledged."""

import pytest

from harness.broker import rest_path

from .traffic import (
    FAILS_ALL_PENDING,
    ORDER,
    REFUSAL,
    assert_exact,
    assert_holds,
    assert_verdicts,
    declared,
    order,
    order_topic,
    orders,
    slow,
)

CLIENTS = ["java", "python", "go", "node", "rust"]
ALL_VERSIONS = [*CLIENTS, *slow("old-go")]
CODECS = ["LZ4", "ZLIB", "ZSTD", "SNAPPY"]
BATCH = 10
CHUNK = 10_000
# The C++ library always cuts chunks at the broker's limit of 5 MiB.
CHUNKED_SIZE = {"java": 45_000, "go": 45_000, "python": 6_000_000, "node": 6_000_000}


@pytest.fixture
def producer_of(broker, proxy, connect, client):
    driver = connect(client, proxy.url)
    return lambda **options: driver.producer(order_topic(broker), schema=declared(ORDER), **options)


def send_batches(producer):
    """Sends batches of which some hold invalid orders; valid ones may fail only along with those."""
    invalid_at = (25, 71, 72)
    assert_verdicts(producer, *orders(35), window=100)
    errors = producer.send(*orders(120, invalid_at=invalid_at), window=100)
    assert all(REFUSAL[producer.driver.name] in (errors[index] or "") for index in invalid_at), errors
    if producer.driver.name not in FAILS_ALL_PENDING:
        failed = [index for index, error in enumerate(errors) if error]
        assert all(min(abs(index - invalid) for invalid in invalid_at) < BATCH for index in failed), errors
    assert_verdicts(producer, *orders(35), window=100)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_broker_alone_stores_invalid_messages(broker, connect, client):
    producer = connect(client, broker.url).producer(order_topic(broker), schema=declared(ORDER))
    messages = orders(3, invalid_at=[1])
    assert producer.send(*messages) == [None] * 3
    assert_holds(broker, producer.topic, messages)


@pytest.mark.parametrize("client", ALL_VERSIONS)
def test_sync(broker, proxy, producer_of):
    producer = producer_of()
    assert_verdicts(producer, *orders(8, invalid_at=(0, 3, 4)))
    assert_exact(broker, producer)
    assert proxy.metric("schemagate_messages_total", topic=producer.topic, result="valid") == 5
    assert proxy.metric("schemagate_messages_total", topic=producer.topic, result="invalid") >= 3
    assert proxy.metric("schemagate_violations_total", topic=producer.topic) >= 3


@pytest.mark.parametrize("client", ALL_VERSIONS)
def test_pipelined(broker, producer_of, client):
    producer = producer_of()
    messages = orders(2000, invalid_at={0, 1, 500, 501, 502, 1999, *range(37, 2000, 211)})
    if client in FAILS_ALL_PENDING:
        errors = producer.send(*messages, window=100)
        assert all(REFUSAL[client] in error for error in errors if error)
    else:
        assert_verdicts(producer, *messages, window=500)
    assert_verdicts(producer, *orders(200), window=100)
    assert_exact(broker, producer)


@pytest.mark.parametrize("client", ALL_VERSIONS)
def test_batched(broker, proxy, producer_of):
    producer = producer_of(batch=BATCH)
    send_batches(producer)
    assert_exact(broker, producer)
    assert proxy.metric("schemagate_messages_total", topic=producer.topic, result="collateral") > 0


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("client", CLIENTS)
def test_compressed(broker, producer_of, client, codec):
    single, batched = producer_of(compression=codec), producer_of(compression=codec, batch=BATCH)
    assert_verdicts(single, *orders(3, invalid_at=[1], size=20_000))
    send_batches(batched)
    if (client, codec) == ("rust", "SNAPPY"):
        # Only the crate itself reads the framed Snappy that it writes, so count the entries instead.
        assert entries(broker, single.topic) == 2
        return
    assert_exact(broker, single)
    assert_exact(broker, batched)


@pytest.mark.parametrize("compression", ["NONE", "LZ4"])
@pytest.mark.parametrize("client", CHUNKED_SIZE)
def test_chunked(broker, producer_of, client, compression):
    producer = producer_of(chunkSize=CHUNK, compression=compression)
    size = CHUNKED_SIZE[client]
    assert_verdicts(producer, order(size=size))
    chunks = entries(broker, producer.topic)
    assert chunks > 1
    assert_verdicts(producer, order(size=size, valid=False))
    assert entries(broker, producer.topic) == chunks, "chunks of a refused message are stored"
    pipelined = [order(), order(size=size), order(size=size, valid=False), order(), order(size=size)]
    if client in FAILS_ALL_PENDING:
        producer.send(*pipelined, window=5)
    else:
        assert_verdicts(producer, *pipelined, window=5)
    assert_verdicts(producer, order())
    assert_exact(broker, producer)


@pytest.mark.parametrize("batch", [{}, {"batch": BATCH}], ids=["single", "batched"])
@pytest.mark.parametrize("client", ALL_VERSIONS)
def test_deduplicated(broker, proxy, connect, client, batch):
    topic = order_topic(broker, broker.namespace(deduplicationEnabled=True))
    producer = connect(client, proxy.url).producer(topic, name="till-1", **batch)
    send_batches(producer)
    assert_exact(broker, producer)


@pytest.mark.parametrize("client", ["java", "python"])
def test_the_refusal_for_unknown_clients_is_survived(broker, start_proxy, connect, client):
    proxy = start_proxy(pulsar=broker.url, config='[[pulsar.client]]\nmatch = "Pulsar-*"\ndialect = "go"')
    producer = connect(client, proxy.url).producer(order_topic(broker))
    assert "ProducerBlockedQuotaExceeded" in producer.send(order(valid=False))[0]
    producer.send(*orders(50, invalid_at=(7, 30)), window=10)
    assert_verdicts(producer, *orders(20), window=10)
    assert_exact(broker, producer)


def entries(broker, topic):
    return broker.admin("GET", f"{rest_path(topic)}/internalStats")["entriesAddedCounter"]
