"""Downloads and builds, cached outside the checkout by the content of their inputs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["SCHEMAGATE_INTEROP_CACHE"])
PULSAR_POM = ROOT / "poms/pulsar.xml"

# These JVMs live for seconds, so quick starts matter more than peak speed.
_QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-XX:-UsePerfData"]
_OPENS = [
    *(f"java.base/{name}" for name in ("java.io", "java.util.zip", "java.nio", "java.lang", "sun.net")),
    "java.base/jdk.internal.misc",
    "java.base/jdk.internal.platform",
    "java.management/sun.management",
    "jdk.management/com.sun.management.internal",
]


def run(*command, cwd=None, env=None):
    """Runs a command to its end and returns its standard output; a failure shows all that it printed."""
    command = [str(part) for part in command]
    done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-6000:]}{done.stderr[-6000:]}")
    return done.stdout


def cached(name, inputs, make):
    """A folder filled by `make(folder)`, once for each content of the files `inputs`, under a lock."""
    digest = hashlib.sha256()
    for path in sorted(inputs):
        digest.update(path.name.encode() + b"\0" + path.read_bytes())
    folder = CACHE / f"{name}-{digest.hexdigest()[:12]}"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".complete").touch()
    return folder


def maven_jars(pom):
    """The folder of the jars that this POM needs at run time."""

    def fetch(folder):
        shutil.copy(pom, folder / "pom.xml")
        # Maven's local repository is not safe for concurrent writers.
        with open(CACHE / "maven.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            run(
                *("mvn", "--batch-mode", "--quiet", "--settings", ROOT / "poms/central-only.settings.xml"),
                "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
                *("-DoutputDirectory=lib", "-DincludeScope=runtime", "-Dmaven.artifact.threads=16"),
                cwd=folder,
                env={"MAVEN_OPTS": " ".join(_QUICK_JVM)},
            )

    return cached("jars", [Path(pom)], fetch) / "lib"


def java_classpath(folder):
    """Compiles the `*.java` in `folder`, warnings as errors, and returns the class path to run them with.

    They are compiled against the `pom.xml` beside them or, without one, against Pulsar's jars.
    """
    folder = Path(folder)
    pom = folder / "pom.xml" if (folder / "pom.xml").exists() else PULSAR_POM
    jars = f"{maven_jars(pom)}/*"
    sources = sorted(folder.glob("*.java"))

    def compile_into(classes):
        # `path` and `classfile` warn of flaws in the libraries' jars, not in our sources.
        lint = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
        run("javac", *(f"-J{flag}" for flag in _QUICK_JVM), *lint, "-cp", jars, "-d", classes, *sources)

    return f"{cached('classes', [pom, *sources], compile_into)}:{jars}"


def java(classpath, *arguments, heap="512m"):
    """The command line of a JVM. `arguments` are further JVM options, the main class and its arguments."""
    return [
        *("java", f"-Xmx{heap}", "-Xmn96m", *_QUICK_JVM),
        *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
        *("-Dio.netty.tryReflectionSetAccessible=true", "-Djava.net.preferIPv4Stack=true"),
        *(f"--add-opens={package}=ALL-UNNAMED" for package in _OPENS),
        *("-cp", str(classpath), *map(str, arguments)),
    ]


def go_binary(folder, modfile="go.mod"):
    """Builds the Go module in `folder`, and returns its executable."""
    folder = Path(folder)
    inputs = [folder / modfile, (folder / modfile).with_suffix(".sum"), *folder.glob("*.go")]

    def build(out):
        flags = ["-buildvcs=false", f"-modfile={modfile}"]
        run("go", "build", *flags, "-o", out / "main", cwd=folder, env={"CGO_ENABLED": "0"})

    return cached("go", inputs, build) / "main"


def npm_packages(folder):
    """Installs what the `package-lock.json` in `folder` pins, without scripts; returns `node_modules`."""
    inputs = [Path(folder) / "package.json", Path(folder) / "package-lock.json"]

    def install(out):
        for path in inputs:
            shutil.copy(path, out)
        run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=out)

    return cached("npm", inputs, install) / "node_modules"
