"""Confluent's own serializers, against the embedded registry and against Apicurio."""

import contextlib
import json
import uuid
from pathlib import Path

import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    record_subject_name_strategy,
    topic_record_subject_name_strategy,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, message_factory
from google.type import money_pb2

from harness.build import run

from .apicurio import apicurio
from .drivers import send
from .gate import Gate

REFUSED = "INVALID_RECORD"
STRATEGIES = """
[[kafka.subject]]
match = "by-record.*"
value = "record"
[[kafka.subject]]
match = "by-both.*"
value = "topic-record"
"""
PROTOS = {
    "customer.proto": 'syntax = "proto3"; package shop; message Customer { string name = 1; }',
    "order.proto": """
        syntax = "proto3";
        package shop;
        import "customer.proto";
        import "google/type/money.proto";
        message Unrelated { double x = 1; }
        message Events {
            enum Kind { NONE = 0; }
            map<string, int32> tags = 1;
            message Order { Customer customer = 1; google.type.Money price = 2; }
        }
    """,
}


@pytest.fixture(scope="module", params=["embedded", pytest.param("apicurio", marks=pytest.mark.slow)])
def gate(request, kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serializers")
    with contextlib.ExitStack() as stack:
        registry = stack.enter_context(apicurio(folder)) if request.param == "apicurio" else None
        yield stack.enter_context(Gate(folder, kafka.address, registry=registry, config=STRATEGIES))


@pytest.fixture
def registry(gate):
    return SchemaRegistryClient({"url": gate.registry})


@pytest.fixture
def outcome(gate):
    """Sends one record, and gives its error or None."""
    producer = Producer({"bootstrap.servers": gate.bootstrap, "linger.ms": 0})

    def outcome(topic, value, **parts):
        producer.list_topics(topic, timeout=120)
        return send(producer, [{"topic": topic, "value": value} | parts])[0]

    return outcome


@pytest.fixture(scope="module")
def order_class(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    for name, text in PROTOS.items():
        (folder / name).write_text(text)
    packages = Path(money_pb2.__file__).parents[2]
    run("protoc", "-I.", f"-I{packages}", "--include_imports", "-oset.bin", "order.proto", cwd=folder)
    files = descriptor_pb2.FileDescriptorSet.FromString((folder / "set.bin").read_bytes()).file
    return message_factory.GetMessages(list(files))["shop.Events"].Order


def referring(registry, kind, name, referred, root):
    subject = uuid.uuid4().hex
    registry.register_schema(subject, Schema(json.dumps(referred), kind))
    return Schema(json.dumps(root), kind, [SchemaReference(name, subject, 1)])


@pytest.fixture(params=["avro", "json", "protobuf"])
def serialize(request, registry, order_class):
    """Serializes an order, with a schema that refers to another for the customer called Ada."""
    order = {"customer": {"name": "Ada"}}

    def avro(settings):
        customer = {"type": "record", "name": "shop.Customer", "fields": [{"name": "name", "type": "string"}]}
        fields = [{"name": "customer", "type": "shop.Customer"}]
        root = {"type": "record", "name": "avro.Order", "fields": fields}
        return AvroSerializer(
            registry, referring(registry, "AVRO", "shop.Customer", customer, root), conf=settings
        )

    def json_schema(settings):
        customer = {"properties": {"name": {"type": "string"}}}
        root = {"title": "json.Order", "properties": {"customer": {"$ref": "customer.json"}}}
        return JSONSerializer(
            referring(registry, "JSON", "customer.json", customer, root), registry, conf=settings
        )

    def protobuf(settings):
        return ProtobufSerializer(order_class, registry, settings)

    def serialize(topic, field=MessageField.VALUE, headers=None, **settings):
        settings = {name.replace("_", "."): value for name, value in settings.items()}
        serializer = {"avro": avro, "json": json_schema, "protobuf": protobuf}[request.param](settings)
        message = order_class(**order, price={"units": 3}) if request.param == "protobuf" else order
        return serializer(message, SerializationContext(topic, field, headers))

    return serialize


def spoiled(value):
    """Wrong only by the schema that is referred to."""
    return value.replace(b'"Ada"', b"12345").replace(b"Ada", b"\xff\xff\xff")


def test_values_are_checked_through_their_references(kafka, serialize, outcome):
    topic = kafka.topic()
    value = serialize(topic)
    assert outcome(topic, value) is None
    assert outcome(topic, None, key=b"a tombstone") is None
    for wrong in (spoiled(value), value[:-1], value[5:], b"\1" * 20, b"\0\0\1\0\0" + value[5:]):
        assert outcome(topic, wrong) == REFUSED
    assert kafka.values(topic) == [value, None]


def test_keys_are_checked_once_they_have_a_subject(kafka, serialize, outcome):
    topic = kafka.topic()
    key = serialize(topic, MessageField.KEY)
    assert [outcome(topic, b"free", key=one) for one in (key, spoiled(key), None)] == [None, REFUSED, None]


def test_a_schema_counts_from_the_moment_that_it_joins_the_subject(kafka, gate, registry, outcome):
    topic, other = kafka.topic(), kafka.topic()
    registry.register_schema(f"{topic}-value", Schema('"int"', "AVRO"))
    value = AvroSerializer(registry, '"long"')(7, SerializationContext(other, MessageField.VALUE))
    assert (outcome(other, value), outcome(topic, value)) == (None, REFUSED)
    # Apicurio gives the same text the same id as well.
    assert AvroSerializer(registry, '"long"')(7, SerializationContext(topic, MessageField.VALUE)) == value
    assert outcome(topic, value) is None


@pytest.mark.parametrize(
    ("prefix", "strategy"),
    [("by-record", record_subject_name_strategy), ("by-both", topic_record_subject_name_strategy)],
)
def test_subjects_may_be_named_after_records(prefix, strategy, kafka, registry, serialize, outcome):
    topic = kafka.topic(prefix)
    value = serialize(topic, subject_name_strategy=strategy)
    schema = json.dumps({"type": "record", "name": "Stray", "fields": []})
    by_topic = AvroSerializer(registry, schema, conf={"subject.name.strategy": topic_subject_name_strategy})
    stray = by_topic({}, SerializationContext(topic, MessageField.VALUE))
    assert [outcome(topic, one) for one in (value, spoiled(value), stray)] == [None, REFUSED, REFUSED]


@pytest.mark.parametrize("gate", ["embedded"], indirect=True)
def test_a_guid_in_a_header_names_the_schema(kafka, serialize, outcome):
    topic, headers = kafka.topic(), []
    value = serialize(topic, headers=headers, schema_id_serializer=header_schema_id_serializer)
    assert [outcome(topic, one, headers=headers) for one in (value, spoiled(value))] == [None, REFUSED]
    assert outcome(topic, value) == REFUSED


def test_top_level_avro_bytes_have_no_length(kafka, registry, outcome):
    topic = kafka.topic()
    value = AvroSerializer(registry, '"bytes"')(b"\xff raw", SerializationContext(topic, MessageField.VALUE))
    assert (value[5:], outcome(topic, value)) == (b"\xff raw", None)
