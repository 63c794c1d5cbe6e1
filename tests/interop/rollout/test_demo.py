"""Official clients on the demo's stand-in broker."""

import os
import re

import pulsar
import pytest
from pulsar.schema import Array, AvroSchema, Double, Record, String

from harness.broker import QUIET
from harness.net import HOST, free_port
from harness.process import Process
from pulsar_proxy.drivers import Driver
from pulsar_proxy.traffic import ORDER, declared, numbers, order


@pytest.fixture
def demo(tmp_path):
    addresses = ["--listen", f"{HOST}:{free_port()}", "--admin", f"{HOST}:{free_port()}"]
    with Process([os.environ["SCHEMAGATE_BIN"], "demo", *addresses], tmp_path / "log", cwd=tmp_path) as demo:
        demo.wait_for_log("appears below")
        demo.url = f"pulsar://{addresses[1]}"
        yield demo
        assert demo.stop() == 0


def test_the_printed_example(demo):
    example = re.search(r"^  import pulsar$.*", demo.log(), re.DOTALL | re.MULTILINE)[0]
    *accepted, refused = (line.strip() for line in example.strip().splitlines())
    names = {}
    exec("\n".join(accepted), names)
    with pytest.raises(pulsar.ChecksumError):
        exec(refused, names)
    demo.wait_for_log("invalid   persistent://public/default/signups: age: ")


class Order(Record):
    orderId = String(required=True)
    amount = Double(required=True)
    items = Array(String(), required=True)


def test_python_produces_and_consumes(demo, cleanup):
    client, schema = pulsar.Client(demo.url, logger=QUIET), AvroSchema(Order)
    cleanup.callback(client.close)
    assert (
        client.create_reader("orders", pulsar.MessageId.earliest, schema).read_next(60_000).value().amount
        == 9.5
    )

    consumer = client.subscribe("mine", "s", schema=schema)
    producer = client.create_producer("mine", schema=schema)
    for n in range(3):
        producer.send(Order(orderId=str(n), amount=1.0, items=[]))
    received = [consumer.receive(60_000) for _ in range(3)]
    consumer.acknowledge_cumulative(received[1])
    consumer.close()
    assert client.subscribe("mine", "s", schema=schema).receive(60_000).value().orderId == "2"


def test_java_produces_and_consumes(demo, tmp_path, cleanup):
    driver, topic = Driver("java", tmp_path), "persistent://public/default/mine"
    cleanup.callback(driver.kill)
    producer = driver.connect(demo.url).producer(topic, schema=declared(ORDER))
    messages = [order(), order(valid=False), order()]
    first, refusal, last = producer.send(*messages)
    assert (first, last) == (None, None) and "SchemaValidationError" in refusal
    for kind in ("Exclusive", "Shared", "Reader"):
        assert driver.consume(kind, topic, 2) == numbers(messages[::2])
