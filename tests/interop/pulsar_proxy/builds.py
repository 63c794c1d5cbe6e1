"""How each client's driver is built and started."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.broker import LOGGING
from harness.build import ROOT, cached, go_binary, java, java_classpath, npm_packages, run

DRIVERS = ROOT / "drivers"
# The version that the pinned Node package is built against.
CPP_LIBRARY = "libpulsar=4.1.0"


def _java():
    return java(java_classpath(DRIVERS / "java"), LOGGING, "Driver")


def _python():
    return [sys.executable, DRIVERS / "python/driver.py"]


def _go():
    return [go_binary(DRIVERS / "go")]


def _old_go():
    """Version 0.18, which needs another form of refusal than 0.19 and later."""
    return [go_binary(DRIVERS / "go", "old.mod")]


def _rust():
    source = DRIVERS / "rust"

    def build(out):
        run("cargo", "build", "--locked", "--target-dir", out / "target", cwd=source, env={"CFLAGS": "-g0"})
        shutil.move(out / "target/debug/driver", out)
        shutil.rmtree(out / "target")

    inputs = [source / "Cargo.toml", source / "Cargo.lock", source / "src/main.rs"]
    return [cached("rust", inputs, build) / "driver"]


def _node():
    folder = cached("node", [DRIVERS / "node/package-lock.json"], _build_node_addon)
    # The library needs a newer C++ runtime than Node would load first.
    paths = [f"NODE_PATH={folder / 'node_modules'}", f"LD_PRELOAD={folder / 'cpp/lib/libstdc++.so.6'}"]
    return ["env", *paths, "node", DRIVERS / "node/driver.js"]


def _build_node_addon(out):
    """The package's prebuilt addon is in no package registry, so compile it against conda-forge's library."""
    modules = shutil.copytree(npm_packages(DRIVERS / "node"), out / "node_modules", symlinks=True)
    run("micromamba", "create", "--yes", "--prefix", out / "cpp", "--channel", "conda-forge", CPP_LIBRARY)
    package = modules / "pulsar-client"
    node_headers = Path(shutil.which("node")).resolve().parent.parent / "include/node"
    compiler = ["g++", "-std=gnu++17", "-fPIC", "-fvisibility=hidden", "-DNAPI_VERSION=4"]
    compiler += [f"-I{path}" for path in (node_headers, modules / "node-addon-api", out / "cpp/include")]
    (out / "common.h").write_text("#include <napi.h>\n#include <future>\n#include <map>\n#include <thread>\n")
    run(*compiler, "-x", "c++-header", "common.h", cwd=out)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sources = (package / "src").glob("*.cc")
        list(pool.map(lambda source: run(*compiler, "-include", "common.h", "-c", source, cwd=out), sources))
    (package / "lib/binding").mkdir(parents=True)
    library = [f"-L{out / 'cpp/lib'}", f"-Wl,-rpath,{out / 'cpp/lib'}", "-lpulsar"]
    run("g++", "-shared", *out.glob("*.o"), *library, "-o", package / "lib/binding/pulsar.node")


COMMANDS = {"java": _java, "python": _python, "go": _go, "old-go": _old_go, "node": _node, "rust": _rust}
"""For each client, a function that builds its driver if need be, and gives its command line."""
