"""The files in `config/monitoring`, with a real Prometheus."""

import json
import re
import subprocess

import requests
import yaml

from harness.build import ROOT, run
from harness.net import HOST, free_port
from harness.process import Process

from . import orders

REPOSITORY = ROOT.parent.parent
MONITORING = REPOSITORY / "config/monitoring"
VARIABLES = {"$__rate_interval": "1m", "$instance": ".*", "$topic": ".*"}


class Prometheus(Process):
    """Runs the shipped configuration, with only its intervals and its target changed."""

    def __init__(self, folder, proxy):
        config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"{HOST}:{proxy.admin_port}"]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.address = f"{HOST}:{free_port()}"
        flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={self.address}",
        ]
        super().__init__(["prometheus", *flags], folder / "prometheus.log", cwd=folder)

    def query(self, expression):
        """The samples that are numbers."""
        reply = requests.get(f"http://{self.address}/api/v1/query", {"query": expression}, timeout=60)
        assert reply.status_code != 400, reply.text
        reply.raise_for_status()
        return [sample for sample in reply.json()["data"]["result"] if sample["value"][1] != "NaN"]

    def wait_for_data(self, expression):
        return self.wait_until(lambda: self.query(expression), f"data for {expression}", 60)


def dashboard_queries():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            yield f'{metric}{{{label}!=""}}'
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])


def metric_names(path):
    return set(re.findall(r"schemagate_\w+", path.read_text()))


def test_promtool_accepts_the_configuration_and_the_alerts():
    run("promtool", "check", "config", MONITORING / "prometheus.yml")
    run("promtool", "test", "rules", MONITORING / "alerts.test.yml")


def test_prometheus_scrapes_charts_and_alerts(broker, start_proxy, send, cleanup, tmp_path):
    topic, proxy = orders.create(broker), start_proxy(pulsar=broker.url, config="")
    proxy.expected_errors.append("kept the old configuration")
    prometheus = cleanup.enter_context(Prometheus(tmp_path, proxy))
    send(proxy.url, topic, orders.VALID, orders.NO_ID)
    prometheus.wait_for_data("schemagate_violations_total")
    send(proxy.url, topic, orders.VALID, orders.NO_ID)
    proxy.reload("mode = 'misspelt'")

    prometheus.wait_for_data('ALERTS{alertname="SchemagateReloadFailed", alertstate="firing"}')
    prometheus.wait_for_data(f'ALERTS{{alertname="SchemagateInvalidMessages", topic="{topic}"}}')
    assert prometheus.query('ALERTS{alertname!~".*(ReloadFailed|InvalidMessages|Down)"}') == []
    for expression in [
        *dashboard_queries(),
        *metric_names(MONITORING / "alerts.yml"),
        'up{job="schemagate"}',
    ]:
        prometheus.wait_for_data(expression)

    text = proxy.get("/metrics").text
    linted = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")
    assert set(re.findall(r"# TYPE (\w+)", text)) <= metric_names(REPOSITORY / "docs/metrics.md")
