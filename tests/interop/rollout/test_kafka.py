"""`scan`, `replay` and `bench` with a real Kafka broker."""

import pytest
import requests
from confluent_kafka import Producer

from harness.proxy import schemagate
from kafka.cluster import Cluster
from kafka.gate import Gate

from .commands import contract, payload, report, rule


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


def test_bench_and_scan_with_the_embedded_registry(kafka, tmp_path, cleanup):
    gate = cleanup.enter_context(Gate(tmp_path / "gate", kafka.address))
    registry, topic = f"{gate.admin_url}/confluent", kafka.topic(partitions=2)
    schemagate("bench", "--export", tmp_path, "--encoding", "protobuf", "--count", 1, check=True)
    body = {"schemaType": "PROTOBUF", "schema": (tmp_path / "schema.proto").read_text()}
    registered = requests.post(f"{registry}/subjects/{topic}-value/versions", json=body, timeout=60).json()
    flags = ["--topic", topic, "--encoding", "protobuf", "--schema-id", registered["id"], "--codec", "lz4"]
    flags += ["--count", 200, "--batch", 10, "--invalid", "1%"]

    assert report("bench", f"kafka://{gate.bootstrap}", *flags)["refused"] == 20
    assert report("bench", f"kafka://{kafka.address}", *flags, code=1)["wrongly_accepted"] == 2
    found = report("scan", topic, "--kafka", kafka.address, "--registry", registry, code=1)
    assert [found[name] for name in ("valid", "invalid", "complete")] == [378, 2, True]
    assert kafka.admin.list_consumer_groups().result().valid == []


def test_replay(kafka, tmp_path, cleanup):
    topic, quarantine = kafka.topic(partitions=2), kafka.topic("rejected")
    setup = {"config": rule(topic, quarantine, "divert"), "files": {"order.json": contract(100)}}
    gate = cleanup.enter_context(Gate(tmp_path, kafka.address, **setup))
    producer, headers = Producer({"bootstrap.servers": gate.bootstrap}), [("trace", b"abc"), ("empty", None)]
    for n in (1, -1, 2):
        producer.produce(
            topic, payload(n), key=b"key", partition=1, headers=headers, timestamp=1_700_000_000_000
        )
    assert producer.flush(120) == 0

    (tmp_path / "order.json").write_text(contract(0))
    flags = [
        "--kafka",
        kafka.address,
        "--config",
        tmp_path / "schemagate.toml",
        "--data-dir",
        tmp_path / "data",
    ]
    runs = [report("replay", quarantine, *flags, *more) for more in (["--dry-run"], [], [])]
    assert [(run["replayed"], run["invalid"]) for run in runs] == [(2, 1), (2, 1), (0, 1)]
    stored = [(m.value(), m.key(), m.headers(), m.timestamp()[1]) for m in kafka.read(topic, 1)]
    assert stored == [(payload(n), b"key", headers, 1_700_000_000_000) for n in (1, 2)]

    assert schemagate("scan", "missing", *flags).returncode == 2
    assert "missing" not in kafka.admin.list_topics(timeout=120).topics
