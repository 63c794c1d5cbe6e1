"""Apicurio Registry, as a Confluent-compatible registry that is not our own."""

import contextlib
import shutil
from pathlib import Path

import requests

from harness.build import ROOT, cached, maven_jars, run
from harness.net import HOST, free_port
from harness.process import Process

_POM = Path(__file__).with_suffix(".xml")
# Stands in for a module that the POM has to leave out.
_SETTINGS_CLASS = """
package interop;
import io.apicurio.common.apps.config.DynamicConfigPropertyList;
public class Settings {
    @javax.enterprise.inject.Produces @javax.inject.Singleton
    public DynamicConfigPropertyList none() { return new DynamicConfigPropertyList(java.util.List.of()); }
}
"""
_PROPERTIES = """
quarkus.index-dependency.app.group-id=io.apicurio
quarkus.index-dependency.app.artifact-id=apicurio-registry-app
"""


@contextlib.contextmanager
def apicurio(folder):
    """Runs the registry, and gives the URL of its Confluent API."""
    [jar] = cached("apicurio", [_POM], _build).glob("target/*-runner.jar")
    port = free_port()
    options = [
        "-Xmx512m",
        "-XX:TieredStopAtLevel=1",
        f"-Dquarkus.http.host={HOST}",
        f"-Dquarkus.http.port={port}",
    ]
    url = f"http://{HOST}:{port}/apis/ccompat/v6"
    with Process(["java", *options, "-jar", jar], folder / "apicurio.log", cwd=folder) as server:
        server.wait_until(lambda: requests.get(f"{url}/subjects", timeout=60).ok, "Apicurio's API")
        yield url


def _build(out):
    classes = out / "target/classes"
    classes.mkdir(parents=True)
    shutil.copy(_POM, out / "pom.xml")
    (classes / "application.properties").write_text(_PROPERTIES)
    (out / "Settings.java").write_text(_SETTINGS_CLASS)
    run(
        "javac",
        "--release",
        "11",
        "-proc:none",
        "-cp",
        f"{maven_jars(_POM)}/*",
        "-d",
        classes,
        out / "Settings.java",
    )
    maven = ["mvn", "--batch-mode", "--quiet", "--settings", ROOT / "poms/central-only.settings.xml"]
    run(*maven, "io.quarkus:quarkus-maven-plugin:2.7.6.Final:build", cwd=out)
