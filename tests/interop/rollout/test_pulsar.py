"""`scan`, `replay` and `bench` with a real Pulsar broker."""

import json

import pulsar

from harness.broker import QUIET, rest_path
from harness.net import wait_for
from harness.proxy import schemagate
from pulsar_proxy.drivers import Driver
from pulsar_proxy.traffic import order, order_topic

from .commands import contract, payload, report, rule

CODECS = [getattr(pulsar.CompressionType, name) for name in ("NONE", "LZ4", "ZLib", "ZSTD", "SNAPPY")]


def record(kind):
    return {"type": "record", "name": "Count", "fields": [{"name": "n", "type": kind}]}


def test_scan_reads_partitions_batches_codecs_and_chunks_and_leaves_no_trace(broker):
    topic = broker.topic("scan")
    broker.admin("PUT", f"{rest_path(topic)}/partitions", 3)
    broker.upload_schema(topic, "JSON", record("int"))
    broker.admin("PUT", f"{rest_path(topic)}/subscription/kept")
    for codec in CODECS:
        batching = {"batching_enabled": True, "batching_max_publish_delay_ms": 60_000}
        producer = broker.client.create_producer(f"{topic}-partition-1", compression_type=codec, **batching)
        for n in [1, 2, "three", 4]:
            producer.send_async(payload(n), None)
        producer.flush()
    chunking = broker.client.create_producer(f"{topic}-partition-2", chunking_enabled=True)
    for n in (5, None):
        chunking.send(payload(n, padding=6 << 20))

    found = report("scan", topic, "--pulsar", broker.url, code=1)
    assert [found[name] for name in ("valid", "invalid", "collateral", "complete")] == [16, 6, 15, True]
    assert [(cause["path"], cause["count"]) for cause in found["causes"]] == [("n", 6)]
    assert report("scan", f"{topic}-partition-2", "--pulsar", broker.url, code=1)["messages"] == 2
    kept = broker.admin("GET", f"{rest_path(topic)}/partitioned-stats")["subscriptions"]
    assert {name: each["msgBacklog"] for name, each in kept.items() if each["durable"]} == {"kept": 9}


def test_scan_ends_on_an_empty_a_trimmed_and_a_transactional_topic(broker, tmp_path, cleanup):
    def scanned(topic):
        found = report("scan", topic, "--pulsar", broker.url)
        return found["messages"], found["complete"]

    nothing = {"retentionTimeInMinutes": 0, "retentionSizeInMB": 0}
    topic = broker.topic("trimmed", broker.namespace(retention_policies=nothing))
    producer = broker.client.create_producer(topic)
    assert scanned(topic) == (0, True)
    producer.send(b"gone")
    producer.close()
    broker.request_until_ok("PUT", f"/admin/v2/{rest_path(topic)}/unload")
    wait_for(
        lambda: broker.request("POST", f"/admin/v2/{rest_path(topic)}/trim").ok and not broker.read(topic),
        "the trim",
    )
    assert scanned(topic) == (0, True)

    # The newest entry is then the commit's marker, which no reader is sent.
    driver, topic = Driver("java", tmp_path), order_topic(broker)
    cleanup.callback(driver.kill)
    producer = driver.connect(broker.url, transactions=True).producer(topic, sendTimeoutMs=0)
    assert producer.send_in_transaction(order(), order(), wait=True) is None
    wait_for(lambda: scanned(topic) == (2, True), "the commit")


def test_scan_creates_no_topic(broker):
    creation = {"allowAutoTopicCreation": True, "topicType": "partitioned", "defaultNumPartitions": 2}
    for namespace in (broker.namespace(), broker.namespace(autoTopicCreationOverride=creation)):
        topic = broker.topic("missing", namespace)
        done = schemagate("scan", topic, "--pulsar", broker.url)
        assert done.returncode == 2 and "no such topic" in done.stderr
        for listing in (namespace, f"{namespace}/partitioned"):
            assert topic not in str(broker.admin("GET", f"persistent/{listing}"))


def test_replay_after_a_schema_is_mended(broker, start_proxy, cleanup):
    namespace = broker.namespace(schema_compatibility_strategy="ALWAYS_COMPATIBLE", deduplicationEnabled=True)
    topic, quarantine = broker.topic("counts", namespace), broker.topic("rejected", namespace)
    for name in (topic, quarantine):
        broker.admin("PUT", f"{rest_path(name)}/partitions", 2)
    broker.upload_schema(topic, "JSON", record("int"))
    proxy = start_proxy(
        pulsar=broker.url, config=rule(topic, quarantine, "divert"), files={"order.json": contract(0)}
    )
    client = pulsar.Client(proxy.url, logger=QUIET)
    cleanup.callback(client.close)
    producer = client.create_producer(f"{topic}-partition-1", chunking_enabled=True)
    mendable = [payload(1.5), payload(2.5, padding=6 << 20)]
    for message in [*mendable, payload(-1.5)]:
        producer.send(message, partition_key="key", properties={"trace": "abc"}, event_timestamp=7)
    replay = ["replay", quarantine, "--pulsar", broker.url, "--config", proxy.folder / "schemagate.toml"]
    assert report(*replay)["invalid"] == 3

    broker.upload_schema(topic, "JSON", record("double"))
    broker.admin("POST", f"{rest_path(topic)}/schemaValidationEnforced", True)
    assert [report(*replay)["replayed"] for _ in range(2)] == [2, 0]
    stored = broker.read(f"{topic}-partition-1")
    assert [message.data() for message in stored] == mendable
    for message in stored:
        kept = message.partition_key(), message.properties(), message.event_timestamp()
        assert kept == ("key", {"trace": "abc"}, 7)
    assert report("scan", topic, "--pulsar", broker.url)["valid"] == 2

    broker.client.create_producer(f"{quarantine}-partition-0", producer_name="schemagate-replay")
    assert "another replay" in schemagate(*replay).stderr


def test_what_bench_sends_is_read_by_the_official_client(broker, start_proxy):
    topic, proxy = (
        broker.topic("bench", broker.namespace(deduplicationEnabled=True)),
        start_proxy(pulsar=broker.url),
    )
    flags = ["--encoding", "json", "--count", 200, "--batch", 10, "--invalid", "1%", "--codec", "zstd"]
    assert report("bench", proxy.url, "--topic", topic, "--consumers", 1, *flags)["refused"] == 20
    assert len({json.loads(message.data())["id"] for message in broker.read(topic)}) == 180
