"""Real Pulsar brokers. `python -m harness.broker` keeps one up for `SCHEMAGATE_BROKER`."""

import json
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pulsar
import requests

from harness.build import PULSAR_POM, ROOT, java, maven_jars
from harness.net import HOST, free_port, wait_for
from harness.process import Process

BROKER_SETTINGS = {
    "clusterName": "standalone",
    "bindAddress": HOST,
    "advertisedAddress": HOST,
    "managedLedgerDefaultEnsembleSize": 1,
    "managedLedgerDefaultWriteQuorum": 1,
    "managedLedgerDefaultAckQuorum": 1,
    "brokerDeleteInactiveTopicsEnabled": "false",
    # Tests read a topic after the fact, so keep what no subscription holds.
    "defaultRetentionTimeInMinutes": -1,
    "defaultRetentionSizeInMB": -1,
    "defaultNumberOfNamespaceBundles": 1,
    "loadBalancerSheddingEnabled": "false",
    "loadBalancerAutoBundleSplitEnabled": "false",
}
BOOKIE_SETTINGS = {
    "allowLoopback": "true",
    "listeningInterface": "lo",
    "journalSyncData": "false",
    # With less, one full-size chunk breaks the bookie for every topic.
    "nettyMaxFrameSizeBytes": 5253120,
    "diskUsageThreshold": 0.999,
    "diskUsageWarnThreshold": 0.999,
    "diskUsageLwmThreshold": 0.999,
}
LOGGING = f"-Dlog4j.configurationFile={ROOT / 'harness/log4j2.properties'}"
QUIET = pulsar.ConsoleLogger(pulsar.LoggerLevel.Error)


def write_properties(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


def pulsar_java(*arguments):
    """The command line of a main class in the broker's jars."""
    return java(f"{maven_jars(PULSAR_POM)}/*", LOGGING, *arguments, heap="1g")


def rest_path(topic):
    """`persistent://t/n/x` as the admin API writes it."""
    return topic.replace("://", "/")


class Broker:
    """A broker that is running, reached directly. `token` is a superuser's, if it needs one."""

    def __init__(self, url, admin_url, token=None):
        self.url, self.admin_url, self.token = url, admin_url, token
        self.port, self.admin_port = urlsplit(url).port, urlsplit(admin_url).port
        self._client = None

    def request(self, method, path, **options):
        """An HTTP request to the broker's web port, whatever its status."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return requests.request(method, self.admin_url + path, headers=headers, timeout=120, **options)

    def request_until_ok(self, method, path):
        """For a request that the broker refuses while a topic is being loaded or moved."""
        # A reply is true if its status is below 400.
        return wait_for(lambda: self.request(method, path), f"{method} {path} to succeed")

    def admin(self, method, path, body=None, **params):
        """Calls `/admin/v2/PATH`, which must succeed, and returns its JSON, if any."""
        reply = self.request(method, f"/admin/v2/{path}", json=body, params=params)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text[:2000]}"
        return reply.json() if reply.content else None

    def namespace(self, **policies):
        """Creates a namespace with these policies, such as `deduplicationEnabled=True`; returns its name."""
        name = f"public/ns-{uuid.uuid4().hex[:8]}"
        self.admin("PUT", f"namespaces/{name}", {"replication_clusters": ["standalone"], **policies})
        return name

    def topic(self, name="topic", namespace="public/default"):
        """A full topic name that nobody has used."""
        return f"persistent://{namespace}/{name}-{uuid.uuid4().hex[:8]}"

    def upload_schema(self, topic, kind, definition="", properties=None):
        text = definition if isinstance(definition, str) else json.dumps(definition)
        body = {"type": kind, "schema": text, "properties": properties or {}}
        self.admin("POST", f"schemas/{topic.split('://')[-1]}/schema", body)

    @property
    def client(self):
        """A Python client that goes straight to the broker."""
        if self._client is None:
            authentication = pulsar.AuthenticationToken(self.token) if self.token else None
            self._client = pulsar.Client(self.url, authentication=authentication, logger=QUIET)
        return self._client

    def read(self, topic):
        """Every message that the topic holds, as `pulsar.Message`."""
        reader = self.client.create_reader(topic, pulsar.MessageId.earliest)
        try:
            messages = []
            while reader.has_message_available():
                messages.append(reader.read_next(60_000))
            return messages
        finally:
            reader.close()

    def close(self):
        if self._client is not None:
            self._client.shutdown()
            self._client = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Standalone(Broker):
    """Starts a standalone broker with its data in `folder`. `settings` add to its configuration."""

    def __init__(self, folder, settings=None, token=None):
        super().__init__(f"pulsar://{HOST}:{free_port()}", f"http://{HOST}:{free_port()}", token)
        self.folder = Path(folder)
        ports = {"brokerServicePort": self.port, "webServicePort": self.admin_port}
        self._bookie_port = free_port()
        everything = BROKER_SETTINGS | BOOKIE_SETTINGS | ports | {"allowEphemeralPorts": "true"}
        self._conf = write_properties(self.folder / "standalone.conf", everything | (settings or {}))
        self.start()

    def start(self):
        """Starts the process (again, on the same ports and data), and waits until it serves."""
        command = pulsar_java(
            *("org.apache.pulsar.PulsarStandaloneStarter", "-c", self._conf, "-nfw", "-nss"),
            *("--metadata-dir", "metadata", "--bookkeeper-dir", "bookie"),
            *("--bookkeeper-port", self._bookie_port),
        )
        self.process = Process(command, self.folder / "broker.log", cwd=self.folder)
        self.process.wait_until(
            lambda: "public/default" in self.request("GET", "/admin/v2/namespaces/public").text,
            "the broker to serve",
        )

    def close(self):
        super().close()
        self.process.kill()


def shared_broker(folder):
    """The broker behind the `broker` fixture."""
    return Standalone(folder, {"transactionCoordinatorEnabled": "true"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, shared_broker(data) as broker:
        print(f"export SCHEMAGATE_BROKER={broker.url},{broker.admin_url}", flush=True)
        broker.process.wait(None)
