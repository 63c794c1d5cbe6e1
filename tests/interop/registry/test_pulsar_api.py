"""Pulsar's schemas API: the real broker, the gateway and the demo side by side."""

import json
from concurrent.futures import ThreadPoolExecutor

import pulsar
import pytest
import requests
from pulsar.schema import Schema

from harness.broker import QUIET, rest_path

from .documents import accepts, avro, document, protobuf_native, record

KEY_VALUE = document(
    "KEY_VALUE",
    json.dumps({"key": "", "value": json.loads(record(amount="int"))}),
    **{"key.schema.type": "STRING", "value.schema.type": "AVRO", "kv.encoding.type": "INLINE"},
)
SPACED = document("AVRO", record(amount="int").replace(",", " ,"), owner="shop")
READS = [("GET", f"orders/{rest}", None) for rest in ("schema", "schema/0", "schema/1", "schemas")]
SCRIPT = [
    *READS,
    ("GET", "orders/metadata", None),
    ("POST", "orders/compatibility", avro(amount="int")),
    ("POST", "orders/schema", avro(amount="int")),
    ("POST", "orders/schema", SPACED),
    ("POST", "orders/version", SPACED),
    ("POST", "orders/version", avro(amount="int")),
    ("POST", "orders/schema", avro(amount="long")),
    ("POST", "orders/schema", document("STRING")),
    ("POST", "orders/schema", document("AVRO", "{")),
    ("GET", "strategy", None),
    ("PUT", "strategy", "BACKWARD"),
    ("GET", "strategy", None),
    ("POST", "orders/compatibility", avro(amount="long")),
    ("POST", "orders-partition-0/schema", avro(amount="long")),
    ("POST", "orders/schema", avro(amount="long", note="string")),
    ("GET", "orders/metadata", None),
    *READS,
    ("DELETE", "orders/schema", None),
    *READS,
    ("POST", "orders/schema", document("JSON", record(amount="string"), owner="shop")),
    *READS,
    ("DELETE", "orders/schema?force=true", None),
    ("POST", "orders/schema", avro(amount="boolean")),
    *(
        call
        for index, uploaded in enumerate(
            [document("BYTES"), document("INT64"), KEY_VALUE, protobuf_native("int32")]
        )
        for call in [("POST", f"a+b%2B{index}/schema", uploaded), ("GET", f"a%20b%2B{index}/schema", None)]
    ),
]


def call(url, namespace, method, rest, body):
    path = f"schemas/{namespace}/{rest}"
    if rest == "strategy":
        path = f"namespaces/{namespace}/schemaCompatibilityStrategy"
    return requests.request(method, f"{url}/admin/v2/{path}", json=body, timeout=120)


def comparable(value):
    """Less the times and places, and with definitions parsed."""
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return {k: k in ("timestamp", "ledgerId", "entryId") or comparable(v) for k, v in value.items()}
    return json.loads(value) if isinstance(value, str) and value.startswith("{") else value


def outcome(reply):
    worded_differently = reply.status_code in (409, 422)
    return reply.status_code, None if worded_differently or not reply.content else comparable(reply.json())


def test_one_script_gets_the_same_answers_from_all_three(broker, gateway, demo_url):
    def play(url):
        namespace = broker.namespace()
        return [(*step[:2], outcome(call(url, namespace, *step))) for step in SCRIPT]

    with ThreadPoolExecutor() as pool:
        real, through_gateway, from_demo = pool.map(play, [broker.admin_url, gateway.admin_url, demo_url])
    assert {status for *_, (status, _) in real} == {200, 202, 204, 404, 409, 422}
    assert through_gateway == real
    assert from_demo == real


def test_the_differences_that_the_docs_list(broker, gateway, demo_url):
    calls = [
        ("POST", "orders/schema", protobuf_native("int32")),
        ("GET", "orders/schema/latest", None),
        ("POST", "orders/compatibility", document("INT32")),
        ("POST", "orders/compatibility", document("AVRO", "{")),
        ("POST", "orders/schema", document("THRIFT")),
        ("POST", "strategy", "FULL"),
        ("POST", "orders/schema", protobuf_native("string")),
    ]
    ours = [200, 200, 409, 422, 422, 204, 409]
    for url, statuses in [
        (broker.admin_url, [200, 500, 500, 500, 500, 405, 200]),
        (gateway.admin_url, ours),
        (demo_url, ours),
    ]:
        namespace = broker.namespace()
        replies = [call(url, namespace, *step) for step in calls]
        assert [reply.status_code for reply in replies] == statuses, url
        assert url == broker.admin_url or "amount" in replies[-1].json()["reason"]


def test_a_change_is_in_force_when_the_call_returns(broker, start_proxy, cleanup):
    config = 'schema_refresh = "1h"'
    proxy = start_proxy("--pulsar-admin", broker.admin_url, pulsar=broker.url, config=config)
    client = pulsar.Client(proxy.url, logger=QUIET)
    cleanup.callback(client.shutdown)
    namespace = broker.namespace()
    producer = client.create_producer(f"persistent://{namespace}/counts")

    assert accepts(producer, b"x")
    assert call(proxy.admin_url, namespace, "POST", "counts/schema", document("INT32")).ok
    assert not accepts(producer, b"x") and accepts(producer, b"four")
    assert call(proxy.admin_url, namespace, "DELETE", "counts/schema", None).ok
    assert accepts(producer, b"x")


def test_a_schema_that_a_client_brings_meets_our_checks(broker, gateway, cleanup):
    client = pulsar.Client(gateway.url, logger=QUIET)
    cleanup.callback(client.shutdown)
    topic = broker.topic("native")

    def produce_with(field_type):
        definition = json.loads(protobuf_native(field_type)["schema"])
        schema = Schema(bytes, pulsar._pulsar.SchemaType(20), definition, "PROTOBUF_NATIVE")
        client.create_producer(topic, schema=schema).close()

    produce_with("int32")
    with pytest.raises(pulsar.IncompatibleSchema):
        produce_with("string")
    broker.admin("PUT", f"{rest_path(topic)}/schemaCompatibilityStrategy", "ALWAYS_COMPATIBLE")
    produce_with("string")
    assert len(broker.admin("GET", f"schemas/{topic.split('://')[1]}/schemas")["getSchemaResponses"]) == 2


def test_pulsar_admin_uploads_to_the_gateway_and_the_demo(broker, gateway, demo_url, pulsar_admin, tmp_path):
    (tmp_path / "order").write_text(json.dumps(avro(amount="int")))

    def drive(url):
        namespace = broker.namespace()
        code, output = pulsar_admin(url, "schemas", "upload", "-f", tmp_path / "order", f"{namespace}/orders")
        assert code == 0, output
        assert call(url, namespace, "GET", "orders/schema", None).json()["data"] == record(amount="int")

    with ThreadPoolExecutor() as pool:
        list(pool.map(drive, [gateway.admin_url, demo_url]))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["gateway", "demo"])
def test_pulsar_admins_other_commands(target, broker, gateway, demo_url, pulsar_admin, tmp_path):
    url, namespace = gateway.admin_url if target == "gateway" else demo_url, broker.namespace()
    topic = f"persistent://{namespace}/orders"
    assert call(url, namespace, "POST", "orders/schema", avro(amount="int")).ok
    (tmp_path / "retyped").write_text(json.dumps(avro(amount="string")))
    for arguments, succeeds, expected in [
        (("schemas", "get", topic), True, '"name": "amount"'),
        (("schemas", "get", "--all-version", topic), True, "amount"),
        (
            ("schemas", "compatibility", "-f", tmp_path / "retyped", topic),
            False,
            "incompatible schema: amount",
        ),
        (("namespaces", "set-schema-compatibility-strategy", "-c", "FORWARD", namespace), True, ""),
        (("schemas", "delete", "--force", topic), True, ""),
    ]:
        code, output = pulsar_admin(url, *arguments)
        assert (code == 0) == succeeds and expected in output, output
    assert call(url, namespace, "GET", "strategy", None).json() == "FORWARD"
    assert call(url, namespace, "GET", "orders/schema", None).status_code == 404
