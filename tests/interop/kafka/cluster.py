"""Real Kafka brokers on loopback."""

import contextlib
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from harness.broker import LOGGING
from harness.build import java, maven_jars, run
from harness.net import HOST, accepts, free_port, wait_for
from harness.process import Process

POM = Path(__file__).parent / "java/pom.xml"
PASSWORD = "secret"
USERS = ("gate", "alice", "mallory")
"""Each has PLAIN and SCRAM. `gate` may do anything, and the others what ACLs allow."""

_SECURITY = "org.apache.kafka.common.security"
_PROTOCOLS = {"SASL": "SASL_PLAINTEXT", "SECURE": "SASL_SSL", "MUTUAL": "SSL"}


class Cluster:
    """Brokers with the node ids from 1 on. `address` is the first one's plain listener.

    With an `authority`, `listener(name)` also gives SASL, SECURE (SASL over TLS) and MUTUAL (TLS with client
    certificates). With a `relay_port`, the listener at the port `relay_target` advertises that port.
    """

    def __init__(self, folder, nodes=1, relay_port=None, authority=None):
        self._folder = Path(folder)
        self._classpath = f"{maven_jars(POM)}/*"
        self._relay_port, self._authority = relay_port, authority
        names = [
            "DIRECT",
            "CONTROLLER",
            *(["RELAYED"] if relay_port else []),
            *(_PROTOCOLS if authority else []),
        ]
        self._ports = {node: {name: free_port() for name in names} for node in range(1, nodes + 1)}
        self.address = self.listener("DIRECT")
        self.relay_target = self._ports[1].get("RELAYED")
        self.processes = {}

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            with ThreadPoolExecutor() as pool:
                files = list(pool.map(self._format, self._ports))
            for node, file in zip(self._ports, files, strict=True):
                command = java(self._classpath, LOGGING, "kafka.Kafka", file)
                self.processes[node] = stack.enter_context(Process(command, file.with_suffix(".log")))
            for node, process in self.processes.items():
                process.wait_until(lambda node=node: accepts(self._ports[node]["DIRECT"]), "Kafka's port")
            self.admin = AdminClient({"bootstrap.servers": self.address})
            wait_for(
                lambda: len(self.admin.list_topics(timeout=120).brokers) == len(self._ports), "all brokers"
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        del self.admin
        self._stack.close()

    def listener(self, name):
        return f"{HOST}:{self._ports[1][name]}"

    def tool(self, main, *arguments):
        """Runs a class of `org.apache.kafka.tools`, and returns what it prints."""
        return run(*java(self._classpath, LOGGING, f"org.apache.kafka.tools.{main}", *arguments))

    def topic(self, prefix="t", partitions=1, **options):
        """Makes a topic, and returns its name once every partition can be read."""
        name = f"{prefix}.{uuid.uuid4().hex[:8]}"
        self.admin.create_topics([NewTopic(name, partitions, **options)])[name].result()
        wait_for(lambda: self._serves(name, partitions), f"the leaders of {name}", interval=0.01)
        return name

    def leader(self, topic, partition=0):
        found = self.admin.list_topics(topic, timeout=120).topics[topic].partitions.get(partition)
        return found.leader if found and found.leader > 0 else None

    def read(self, topic, partition=0, through=None):
        """The committed messages of a partition, read from the broker itself unless `through` is given."""
        settings = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(
            {"bootstrap.servers": through or self.address, "fetch.wait.max.ms": 10} | settings
        )
        with contextlib.closing(consumer):
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
            messages = []
            while not (message := consumer.poll(120)).error():
                messages.append(message)
            if message.error().code() != KafkaError._PARTITION_EOF:
                raise KafkaException(message.error())
            return messages

    def values(self, topic, partition=0):
        return [message.value() for message in self.read(topic, partition)]

    def _serves(self, topic, partitions):
        ends = {TopicPartition(topic, index): OffsetSpec.latest() for index in range(partitions)}
        known = self.leader(topic, partitions - 1)
        return known and not any(end.exception() for end in self.admin.list_offsets(ends).values())

    def _format(self, node):
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._folder / f"node{node}.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in self._settings(node).items()))
        mechanisms = ("SCRAM-SHA-256", "SCRAM-SHA-512") if self._authority else ()
        scram = [
            f"--add-scram={one}=[name={user},password={PASSWORD}]" for one in mechanisms for user in USERS
        ]
        formatter = java(self._classpath, LOGGING, "kafka.tools.StorageTool", "format")
        run(*formatter, "-t", "schemagate-test-000001", "-c", file, *scram)
        return file

    def _settings(self, node):
        ports = self._ports[node]
        advertised = ports | ({"RELAYED": self._relay_port} if self._relay_port else {})
        voters = (f"{other}@{HOST}:{theirs['CONTROLLER']}" for other, theirs in self._ports.items())
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "DIRECT",
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
            "advertised.listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in advertised.items()),
            "listener.security.protocol.map": ",".join(
                f"{n}:{_PROTOCOLS.get(n, 'PLAINTEXT')}" for n in ports
            ),
            "log.dirs": self._folder / f"data{node}",
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "broker.session.timeout.ms": 60_000,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
        } | (self._security(node) if self._authority else {})

    def _security(self, node):
        identity = self._authority.issue(f"kafka{node}")
        keystore = self._folder / f"node{node}.pem"
        keystore.write_text(identity.key.read_text() + identity.cert.read_text())
        users = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
        modules = {
            "plain": f"{_SECURITY}.plain.PlainLoginModule required {users};",
            "scram-sha-256": f"{_SECURITY}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{_SECURITY}.scram.ScramLoginModule required;",
        }
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:gate;User:CN=gate",
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self._authority.cert,
            "listener.name.mutual.ssl.client.auth": "required",
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": module
            for listener in ("sasl", "secure")
            for mechanism, module in modules.items()
        }
