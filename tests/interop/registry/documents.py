"""Schemas as Pulsar's API takes them, and a producer that tells what the proxy lets through."""

import base64
import json

import pulsar
from google.protobuf.descriptor_pb2 import FileDescriptorSet


def record(**fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return json.dumps({"type": "record", "name": "Order", "fields": listed})


def document(kind, schema="", **properties):
    return {"type": kind, "schema": schema, "properties": properties}


def avro(**fields):
    return document("AVRO", record(**fields))


def protobuf_native(field_type):
    """`message Order { FIELD_TYPE amount = 1; }`"""
    field = {"name": "amount", "number": 1, "type": f"TYPE_{field_type.upper()}", "label": "LABEL_OPTIONAL"}
    file = {"name": "order.proto", "syntax": "proto3", "message_type": [{"name": "Order", "field": [field]}]}
    definition = {
        "fileDescriptorSet": base64.b64encode(FileDescriptorSet(file=[file]).SerializeToString()).decode(),
        "rootMessageTypeName": "Order",
        "rootFileDescriptorName": "order.proto",
    }
    return document("PROTOBUF_NATIVE", json.dumps(definition))


def accepts(producer, payload):
    try:
        producer.send(payload)
    except pulsar.ChecksumError:
        return False
    return True
