"""Two replicas that share their contracts in PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pulsar
import requests

from harness.broker import QUIET
from harness.net import wait_for

from .documents import accepts, record
from .postgres import PASSWORD

BOOK = "message Book {required string title = 1; required int32 price = 2;}"
WHOLE, TITLE_ONLY = b"\x0a\x01x\x10\x01", b"\x0a\x01x"


def call(proxy, method, path, **options):
    return requests.request(method, proxy.admin_url + path, timeout=120, **options)


def upload(proxy, text):
    return call(proxy, "PUT", "/schemas/protobuf/book/upload", files={"file": text}).status_code


def test_replicas_share_contracts_and_outlive_the_database(broker, start_proxy, postgres, cleanup):
    topic = broker.topic("books")
    config = f'[store]\nurl_file = "url"\n[[topic]]\nmatch = "{topic}"\ncontract = "book"'
    replicas = [start_proxy(pulsar=broker.url, config=config, files={"url": postgres.url}) for _ in range(2)]
    clients = [pulsar.Client(replica.url, logger=QUIET) for replica in replicas]
    for client in clients:
        cleanup.callback(client.shutdown)

    assert upload(replicas[0], BOOK) == 201
    replicas[1].wait_for_log("bound a stored contract")
    producers = [client.create_producer(topic) for client in clients]
    assert accepts(producers[0], WHOLE)
    # The line is logged just before the contract is in force.
    wait_for(lambda: accepts(producers[1], WHOLE), "the other replica to apply the contract")
    assert not any(accepts(producer, TITLE_ONLY) for producer in producers)
    assert call(replicas[1], "DELETE", "/schemas/protobuf/book").status_code == 409

    assert upload(replicas[1], BOOK.replace("required int32", "optional int32")) == 200
    assert accepts(producers[1], TITLE_ONLY)
    wait_for(lambda: accepts(producers[0], TITLE_ONLY), "the other replica to follow")

    postgres.crash()
    assert upload(replicas[0], BOOK) == 503
    for replica, producer in zip(replicas, producers, strict=True):
        replica.wait_for_log("validating with the contracts as they last were")
        assert replica.get("/ready").ok
        assert accepts(producer, TITLE_ONLY) and not accepts(producer, b"\x10\x01")
    assert [message.data() for message in broker.read(topic)] == [WHOLE] * 2 + [TITLE_ONLY] * 4

    postgres.start()
    assert upload(replicas[0], BOOK) == 200
    wait_for(lambda: not accepts(producers[1], TITLE_ONLY), "the other replica to follow again")
    assert [change["version"] for change in replicas[1].get("/changes").json()["changes"]] == [1, 2, 3]
    assert not any(PASSWORD in replica.log() for replica in replicas)

    assert_numbers_are_distinct(replicas)
    assert_the_other_calls_work(replicas[0])


def assert_numbers_are_distinct(replicas):
    entry = {"id": "order", "name": "Order", "type": "avro"}
    assert call(replicas[0], "PUT", "/contexts/shop/schemas", params=entry).ok

    def write(index):
        replica, schema = replicas[index % 2], record(**{f"field{index}": "int"})
        added = call(replica, "POST", "/contexts/shop/schemas/order", data=schema).json()
        registered = call(
            replica, "POST", f"/confluent/subjects/s{index}/versions", json={"schema": schema}
        ).json()
        return added["values"][0]["version"], registered["id"]

    with ThreadPoolExecutor(8) as pool:
        for numbers in zip(*pool.map(write, range(24)), strict=True):
            assert sorted(numbers) == list(range(1, 25))


def assert_the_other_calls_work(proxy):
    """Between them, they run the rest of the store's SQL."""
    referring = {
        "schema": '["null", "Order"]',
        "references": [{"name": "Order", "subject": "s0", "version": 1}],
    }
    guid = call(proxy, "POST", "/confluent/subjects/maybe/versions", json=referring).json()["guid"]
    assert call(proxy, "DELETE", "/confluent/subjects/s0").status_code == 422
    for method, path, body in [
        ("GET", f"/confluent/schemas/guids/{guid}", None),
        ("GET", "/confluent/schemas/ids/1", None),
        ("GET", "/confluent/schemas/ids/1/versions", None),
        ("GET", "/confluent/subjects", None),
        ("PUT", "/confluent/config/maybe", {"compatibility": "FULL_TRANSITIVE"}),
        ("POST", "/confluent/subjects/maybe/versions", referring | {"schema": '["Order", "null"]'}),
        ("POST", "/confluent/subjects/maybe", referring),
        ("DELETE", "/confluent/subjects/maybe", None),
        ("DELETE", "/confluent/subjects/maybe?permanent=true", None),
        ("GET", "/schemas/protobuf", None),
        ("GET", "/contracts", None),
        ("PUT", "/contexts/shop/schemas?id=order&name=Renamed&type=avro", None),
        ("GET", "/contexts/shop/schemas", None),
        ("DELETE", "/contexts/shop/schemas/order/versions/3", None),
        ("DELETE", "/contexts/shop/schemas/order", None),
        ("GET", "/changes?limit=1000", None),
    ]:
        reply = call(proxy, method, path, json=body)
        assert reply.ok, f"{method} {path}: {reply.text}"
