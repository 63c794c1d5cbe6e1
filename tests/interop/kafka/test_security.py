"""SASL, ACLs and TLS: clients reach the broker as themselves."""

import base64
import http.server
import socket
import ssl
import struct
import threading

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from harness.net import HOST, wait_for

from .cluster import PASSWORD
from .drivers import CLIENTS, login, send
from .gate import assert_promises_kept

FILES = {"password": PASSWORD + "\n"}


def own_role(mechanism):
    return f'[kafka.sasl]\nmechanism = "{mechanism}"\nusername = "gate"\npassword_file = "password"\n'


@pytest.fixture(scope="module", autouse=True)
def acls(kafka):
    """alice may write to the topics `t.*`, and mallory may only see them."""
    topics = (ResourceType.TOPIC, "t.", ResourcePatternType.PREFIXED)
    cluster = (ResourceType.BROKER, "kafka-cluster", ResourcePatternType.LITERAL)
    grants = [
        (*topics, "User:alice", "*", AclOperation.WRITE),
        (*topics, "User:mallory", "*", AclOperation.DESCRIBE),
        (*cluster, "User:mallory", "*", AclOperation.IDEMPOTENT_WRITE),
    ]
    bindings = [AclBinding(*grant, AclPermissionType.ALLOW) for grant in grants]
    for created in kafka.admin.create_acls(bindings).values():
        created.result()


@pytest.mark.parametrize("client", CLIENTS)
def test_scram_passes_through_with_no_role_for_the_proxy(client, kafka, start_gate, produce):
    gate = start_gate(kafka.listener("SASL"))
    orders = gate.orders(kafka.topic())
    sent = produce(client, gate.bootstrap, orders.bad(), orders.good(5), scram=["alice", PASSWORD])
    assert_promises_kept(kafka, sent, orders.topic)


@pytest.mark.parametrize(
    ("mode", "mechanism"), [("enforce", "PLAIN"), ("divert", "SCRAM-SHA-256"), ("audit", "SCRAM-SHA-512")]
)
def test_nothing_is_explained_or_quarantined_without_the_right_to_write(
    mode, mechanism, kafka, start_gate, produce
):
    quarantine = kafka.topic("rejected")
    rule = f'[[topic]]\nmatch = "t.*"\nmode = "{mode}"\nquarantine = "{quarantine}"\n'
    gate = start_gate(kafka.listener("SASL"), config=own_role(mechanism) + rule, files=FILES)
    orders = gate.orders(kafka.topic())
    [error] = produce(
        "java", gate.bootstrap, orders.bad(), scram=["mallory", PASSWORD], idempotent=False
    ).errors
    assert "TopicAuthorizationException" in error
    assert orders.topic not in gate.log() + gate.get("/metrics").text
    [allowed] = orders.bad()
    produce("java", gate.bootstrap, [allowed], scram=["alice", PASSWORD], idempotent=False)
    assert wait_for(lambda: kafka.values(quarantine), "alice's record") == [allowed.value]


def test_the_first_sasl_handshake_works_with_its_bare_tokens(kafka, start_gate):
    gate = start_gate(kafka.listener("SASL"))
    with socket.create_connection(gate.bootstrap.split(":"), timeout=60) as client:
        replies = client.makefile("rb")

        def exchange(frame):
            client.sendall(struct.pack(">i", len(frame)) + frame)
            return replies.read(*struct.unpack(">i", replies.read(4)))

        assert exchange(struct.pack(">hhihh", 17, 0, 1, -1, 5) + b"PLAIN")[4:6] == b"\0\0"
        assert exchange(f"\0alice\0{PASSWORD}".encode()) == b""
        assert gate.host.encode() in exchange(struct.pack(">hhihi", 3, 1, 2, -1, 0))


def test_tls_on_both_sides(kafka, start_gate, authority):
    identity = authority.issue("kafka-gate")
    config = f"""
        kafka.tls = {{ cert_file = "{identity.cert}", key_file = "{identity.key}" }}
        kafka.broker_tls.ca_file = "{authority.cert}"
    """
    gate = start_gate(kafka.listener("SECURE"), config=config)
    # Only now is the address known that the certificate must name.
    authority.issue("kafka-gate", hosts=[gate.host])
    gate.reload()
    gate.wait_for_log("reloaded the configuration")
    orders = gate.orders(kafka.topic())
    secure = {"security.protocol": "SASL_SSL", "ssl.ca.location": str(authority.cert)}
    producer = Producer({"bootstrap.servers": gate.bootstrap} | login("alice", PASSWORD, "PLAIN") | secure)
    assert send(producer, [orders.good()[0]._asdict()]) == [None]
    assert send(producer, [orders.bad()[0]._asdict()]) == ["INVALID_RECORD"]


def test_a_client_does_not_inherit_the_proxys_certificate(kafka, start_gate, authority):
    own = authority.issue("gate")
    config = (
        f'[kafka.broker_tls]\nca_file = "{authority.cert}"\ncert_file = "{own.cert}"\nkey_file = "{own.key}"'
    )
    gate = start_gate(kafka.listener("MUTUAL"), config=config)
    gate.wait_for_log("serving a Kafka broker")
    producer = Producer({"bootstrap.servers": gate.bootstrap, "log_level": 0})
    wait_for(lambda: producer.poll(0) >= 0 and "received fatal alert" in gate.log(), "the broker's refusal")
    with pytest.raises(KafkaException):
        producer.list_topics(timeout=0.2)


@pytest.fixture
def tls_registry(gate, authority):
    """The shared proxy's registry, behind TLS and a password. Gives its URL."""
    accepted = [f"Bearer {PASSWORD}", "Basic " + base64.b64encode(f"u:{PASSWORD}".encode()).decode()]

    class Guard(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            response = gate.get(self.path)
            self.send_response(response.status_code if self.headers["Authorization"] in accepted else 401)
            self.send_header("Content-Length", len(response.content))
            self.end_headers()
            self.wfile.write(response.content)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue("registry"))
    with http.server.ThreadingHTTPServer((HOST, 0), Guard) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"https://{HOST}:{server.server_port}/confluent"
        server.shutdown()


@pytest.mark.parametrize(
    "credentials", ['token_file = "password"', 'username = "u"\npassword_file = "password"']
)
def test_the_registry_gets_its_credentials(
    credentials, kafka, gate, start_gate, produce, tls_registry, authority
):
    config = f'[kafka.registry]\ntls.ca_file = "{authority.cert}"\n{credentials}'
    guarded = start_gate(kafka.address, registry=tls_registry, config=config, files=FILES)
    orders = gate.orders(kafka.topic())
    assert_promises_kept(kafka, produce("go", guarded.bootstrap, orders.bad(), orders.good()), orders.topic)
