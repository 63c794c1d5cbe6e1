"""The proxy in front of Kafka, and the traffic that tests send through it."""

import json
import random
import struct

import requests

from harness.net import free_port
from harness.proxy import Proxy

from .drivers import Record

ORDER = {
    "title": "Order",
    "type": "object",
    "required": ["n", "amount"],
    "properties": {"n": {"type": "integer"}, "amount": {"type": "number"}},
}


class Gate(Proxy):
    """A proxy whose Kafka listener has a loopback address to itself, so that its brokers' ports are free."""

    def __init__(self, folder, broker, *flags, registry=None, **options):
        port = free_port()
        self.host = f"127.1.{port // 256}.{port % 256}"
        self.bootstrap = f"{self.host}:{port}"
        flags += ("--kafka", broker, "--kafka-listen", self.bootstrap, "--data-dir", folder / "data")
        super().__init__(folder, *flags, *(["--registry", registry] if registry else []), **options)
        self.registry = registry or f"{self.admin_url}/confluent"

    def orders(self, topic):
        return Orders(topic, register(self.registry, f"{topic}-value", ORDER))

    def count(self, topic, result):
        return self.metric("schemagate_messages_total", topic=topic, result=result)


def register(registry, subject, schema, kind="JSON", **options):
    """Registers a schema, and gives its id."""
    body = {"schemaType": kind, "schema": json.dumps(schema)}
    response = requests.post(f"{registry}/subjects/{subject}/versions", json=body, timeout=120, **options)
    assert response.ok, response.text
    return response.json()["id"]


def framed(schema_id, payload):
    return struct.pack(">bI", 0, schema_id) + payload


class Orders:
    """Makes a topic's records, each with a number of its own."""

    def __init__(self, topic, schema_id):
        self.topic, self.schema_id = topic, schema_id
        self._count = 0

    def order(self, amount, partition=0):
        self._count += 1
        order = {"n": self._count, "amount": amount, "note": "ab" * 50}
        return Record(self.topic, framed(self.schema_id, json.dumps(order).encode()), partition)

    def good(self, count=1, partition=0):
        return [self.order(9.5, partition) for _ in range(count)]

    def bad(self, partition=0):
        return [self.order("lots", partition)]

    def mixed(self, count, partitions=1):
        """Starts with an invalid record, and has about one in twenty after that."""
        chance = random.Random(count)
        amounts = ["lots", *("lots" if chance.random() < 0.05 else 9.5 for _ in range(count - 1))]
        return [self.order(amount, index % partitions) for index, amount in enumerate(amounts)]


def assert_promises_kept(kafka, sent, topic, partitions=1):
    """Each partition holds just what was acknowledged, in order, and nothing invalid."""
    for partition in range(partitions):
        stored = kafka.values(topic, partition)
        assert stored == sent.acknowledged(topic, partition)
        assert stored and not any(b"lots" in value for value in stored)
