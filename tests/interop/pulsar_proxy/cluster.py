"""Two brokers, with ZooKeeper and one bookie."""

import contextlib

from harness.broker import BOOKIE_SETTINGS, BROKER_SETTINGS, Broker, pulsar_java, rest_path, write_properties
from harness.build import run
from harness.net import HOST, accepts, free_port, wait_for
from harness.process import Process


class Member(Broker):
    """One broker of a cluster. Its process starts at once; `wait` waits until it serves."""

    def __init__(self, folder, settings, *flags):
        super().__init__(f"pulsar://{HOST}:{free_port()}", f"http://{HOST}:{free_port()}")
        ports = {"brokerServicePort": self.port, "webServicePort": self.admin_port}
        conf = write_properties(folder / "broker.conf", BROKER_SETTINGS | ports | settings)
        self._folder = folder
        self._command = pulsar_java("org.apache.pulsar.PulsarBrokerStarter", "--broker-conf", conf, *flags)
        self.id = f"{HOST}:{self.admin_port}"
        self.start()

    def start(self):
        self.process = Process(self._command, self._folder / "broker.log", cwd=self._folder)

    def wait(self):
        self.process.wait_until(
            lambda: self.request("GET", "/admin/v2/brokers/health").ok, "the broker to serve"
        )

    def close(self):
        super().close()
        self.process.kill()


class Cluster(contextlib.ExitStack):
    """`first` also runs the bookie, so only `second` may be stopped."""

    def __init__(self, folder, settings):
        super().__init__()
        self._folder = folder
        zookeeper = self._start_zookeeper()
        settings = {"metadataStoreUrl": f"zk:{zookeeper}", "brokerShutdownTimeoutMs": 30_000} | settings
        bookie = BOOKIE_SETTINGS | {
            "bookiePort": free_port(),
            "advertisedAddress": HOST,
            "journalDirectories": folder / "journal",
            "ledgerDirectories": folder / "ledgers",
            "metadataServiceUri": f"zk+hierarchical://{zookeeper}/ledgers",
        }
        bookie_flags = "--run-bookie", "--bookie-conf", write_properties(folder / "bookie.conf", bookie)
        self.first = self.enter_context(Member(folder / "first", settings, *bookie_flags))
        self.second = self.enter_context(Member(folder / "second", settings))
        self.first.wait()
        self.second.wait()

    def owner(self, topic):
        url = self._look_up(rest_path(topic)).json()["brokerUrl"]
        return self.first if url == self.first.url else self.second

    def other(self, member):
        return self.second if member is self.first else self.first

    def move(self, topic, destination):
        """Moves the topic, with all others of its bundle, unless it is there already."""
        namespace = topic.split("://")[1].rpartition("/")[0]
        bundle = self._look_up(f"{rest_path(topic)}/bundle").text

        def moved():
            if self.owner(topic) is destination:
                return True
            path = f"/admin/v2/namespaces/{namespace}/{bundle}/unload"
            self.first.request("PUT", path, params={"destinationBroker": destination.id})
            return False

        wait_for(moved, f"{topic} to move")

    def _look_up(self, path):
        """A look-up fails while two brokers race for its bundle."""
        return self.first.request_until_ok("GET", f"/lookup/v2/topic/{path}")

    def _start_zookeeper(self):
        port = free_port()
        settings = {"dataDir": self._folder / "zookeeper", "clientPort": port, "clientPortAddress": HOST}
        conf = write_properties(self._folder / "zookeeper.conf", settings | {"admin.enableServer": "false"})
        command = pulsar_java(
            "-Dzookeeper.forceSync=no", "org.apache.zookeeper.server.ZooKeeperServerMain", conf
        )
        process = self.enter_context(Process(command, self._folder / "zookeeper.log"))
        process.wait_until(lambda: accepts(port), "ZooKeeper to listen")
        store = f"zk:{HOST}:{port}"
        # Only other clusters would use these URLs.
        unused = f"{HOST}:{free_port()}"
        run(
            *pulsar_java("org.apache.pulsar.PulsarClusterMetadataSetup", "--cluster", "standalone"),
            *("--metadata-store", store, "--configuration-metadata-store", store),
            *("--web-service-url", f"http://{unused}", "--broker-service-url", f"pulsar://{unused}"),
        )
        return f"{HOST}:{port}"
