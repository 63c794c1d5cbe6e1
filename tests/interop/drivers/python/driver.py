"""Drives the Python client. ../README.md has the protocol."""

import base64
import datetime
import enum
import json
import os
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

import _pulsar
import pulsar
from google.protobuf.api_pb2 import Api, Method
from pulsar import schema

COMPRESSIONS = {"NONE": "NONE", "LZ4": "LZ4", "ZLIB": "ZLib", "ZSTD": "ZSTD", "SNAPPY": "SNAPPY"}


class Status(enum.Enum):
    NEW = 10
    PAID = 20


class Line(schema.Record):
    sku = schema.String()
    count = schema.Integer(required=True)


class Invoice(schema.Record):
    id = schema.String(required=True)
    amount = schema.Double()
    note = schema.String()
    status = schema.CustomEnum(Status)
    lines = schema.Array(Line())
    totals = schema.Map(schema.Long())
    signature = schema.Bytes()


def invoice(n):
    lines = [Line(sku="fig", count=2)]
    return Invoice(
        id=f"invoice-{n}", amount=9.5, status=Status.PAID, lines=lines, totals={"net": 8}, signature=b"abc"
    )


TYPED = {
    "avro": (lambda: schema.AvroSchema(Invoice), invoice),
    "json": (lambda: schema.JsonSchema(Invoice), invoice),
    "protobuf-native": (
        lambda: schema.ProtobufNativeSchema(Api),
        lambda n: Api(name=f"api-{n}", methods=[Method(name="get")]),
    ),
    "string": (schema.StringSchema, lambda n: f"zażółć {n}"),
}


def schema_of(request):
    """A schema that lets bytes through untouched, and the correct object for a message's number."""
    if "typed" in request:
        make, sample = TYPED[request["typed"]]
        typed = make()
        serialize = typed.encode
        typed.encode = lambda value: value if isinstance(value, bytes) else serialize(value)
        return typed, sample
    raw = schema.BytesSchema()
    if declared := request.get("schema"):
        kind = getattr(_pulsar.SchemaType, declared["type"])
        raw._schema_info = _pulsar.SchemaInfo(kind, "declared", declared["definition"])
    return raw, None


class Driver:
    def connect(self, request):
        authentication = None
        if "cert" in request:
            authentication = pulsar.AuthenticationTLS(request["cert"], request["key"])
        if "tokenFile" in request:
            authentication = pulsar.AuthenticationToken(Path(request["tokenFile"]).read_text)
        self.producers = []
        self.client = pulsar.Client(
            request["url"],
            authentication=authentication,
            tls_trust_certs_file_path=request.get("ca"),
            logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Warn),
        )
        return {}

    def disconnect(self, _):
        self.client.shutdown()
        return {}

    def producer(self, request):
        declared, sample = schema_of(request)
        encryption = {}
        if "encryptionKey" in request:
            reader = pulsar.CryptoKeyReader(request["encryptionKey"], request["encryptionKey"])
            encryption = {"encryption_key": "key", "crypto_key_reader": reader}
        producer = self.client.create_producer(
            request["topic"],
            producer_name=request.get("name"),
            schema=declared,
            block_if_queue_full=True,
            send_timeout_millis=request["sendTimeoutMs"],
            compression_type=getattr(
                pulsar.CompressionType, COMPRESSIONS[request.get("compression", "NONE")]
            ),
            batching_enabled="batch" in request,
            batching_max_messages=request.get("batch", 1000),
            batching_max_publish_delay_ms=request["batchDelayMs"],
            chunking_enabled="chunkSize" in request,
            **encryption,
        )
        self.producers.append((producer, sample))
        return {"producer": len(self.producers) - 1}

    def send(self, request):
        producer, sample = self.producers[request["producer"]]
        room = threading.Semaphore(request["window"])
        start = send_blocking if request["window"] == 1 else send_async
        errors = []
        for message in request["messages"]:
            value = base64.b64decode(message["data"]) if "data" in message else sample(message["n"])
            options = {"properties": {"n": str(message["n"])}, "partition_key": message.get("key")}
            if "delayMs" in message:
                options["deliver_after"] = datetime.timedelta(milliseconds=message["delayMs"])
            room.acquire()
            errors.append(Future())
            errors[-1].add_done_callback(lambda _: room.release())
            start(producer, value, options, errors[-1].set_result)
        return {"errors": [error.result() for error in errors]}


def send_blocking(producer, value, options, report):
    try:
        producer.send(value, **options)
    except pulsar.PulsarException as error:
        report(type(error).__name__)
    else:
        report(None)


def send_async(producer, value, options, report):
    producer.send_async(
        value, lambda result, _: report(None if result == pulsar.Result.Ok else result.name), **options
    )


def main():
    # The C++ library logs to standard output.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    driver = Driver()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = getattr(driver, request["op"])(request)
        except pulsar.PulsarException as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
