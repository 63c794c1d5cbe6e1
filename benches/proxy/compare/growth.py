"""The row that runs a command on an input, and on one ten times its size."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from compare.results import GROWTH, Result
from compare.stage import Stage

Case = Callable[[Stage, int], list[object]]
"""Writes an input with so many parts, and gives the command's arguments."""

# A child's peak starts at its parent's size, so a small parent is put in between.
USAGE = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def _file(stage: Stage, name: str, content: object) -> Path:
    path = stage.folder() / name
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def _orders(encoding: str, stage: Stage, count: int) -> list[object]:
    folder = stage.export("--sample", "large", "--encoding", encoding, "--items", str(count))
    return ["validate", "--schema", next(folder.glob("schema.*")), folder / "valid/0000"]


def _json(stage: Stage, schema: object, payload: object) -> list[object]:
    schema_file, payload_file = _file(stage, "schema.json", schema), _file(stage, "payload", payload)
    return ["validate", "--type", "json-schema", "--schema", schema_file, payload_file]


def _unique(stage: Stage, count: int) -> list[object]:
    return _json(stage, {"uniqueItems": True}, [{"id": n, "tags": [f"t{n}"]} for n in range(count)])


def _refused_map(stage: Stage, count: int) -> list[object]:
    members = {f"key{n}": n for n in range(count)} | {"last": None}
    return _json(stage, {"additionalProperties": {"type": "integer"}}, members)


def _escapes(stage: Stage, count: int) -> list[object]:
    return _json(stage, {"items": {"pattern": "^(\\S+\\s)*$", "minLength": 1}}, ["café\n" * count])


def _properties(count: int) -> dict[str, object]:
    return {"properties": {f"field{n}": {"type": "string", "maxLength": 1 + n} for n in range(count)}}


def _conditions(stage: Stage, count: int) -> list[object]:
    cases = [
        {"if": {"properties": {"kind": {"const": f"k{n}"}}}, "then": {"required": [f"f{n}"]}}
        for n in range(count)
    ]
    return _json(stage, {"allOf": cases}, {"kind": "k0", "f0": 0})


def _avro(stage: Stage, count: int) -> Path:
    fields = [
        {"name": f"f{n}", "type": {"type": "enum", "name": f"E{n}", "symbols": ["A"]}, "default": "A"}
        for n in range(count)
    ]
    return _file(stage, "schema.avsc", {"type": "record", "name": "Wide", "fields": fields})


def _proto(stage: Stage, count: int) -> Path:
    messages = "".join(
        f"message M{n} {{ string name = 1; repeated M{n // 2} up = 2; }}\n" for n in range(count)
    )
    return _file(stage, "schema.proto", f'syntax = "proto3";\n{messages}')


def _compat(write: Callable[[Stage, int], Path], stage: Stage, count: int) -> list[object]:
    return ["compat", write(stage, count), write(stage, count + 1)]


CASES: dict[str, tuple[Case, int]] = {
    "Avro, 40 MB of orders": (partial(_orders, "avro"), 8000),
    "Protobuf, the same": (partial(_orders, "protobuf"), 8000),
    "JSON, the same": (partial(_orders, "json-schema"), 4000),
    "A million unique objects": (_unique, 100_000),
    "A million keys, the last one invalid": (_refused_map, 100_000),
    "30 MB of escapes under a pattern": (_escapes, 250_000),
    "A JSON Schema of 20,000 properties": (lambda stage, count: _json(stage, _properties(count), {}), 2000),
    "A JSON Schema of 10,000 conditions": (_conditions, 1000),
    "`compat` of 10,000 Avro types": (partial(_compat, _avro), 1000),
    "`compat` of 10,000 Protobuf messages": (partial(_compat, _proto), 1000),
    "`compat` of 20,000 JSON properties": (
        lambda stage, count: [
            "compat",
            *(_file(stage, "s.json", _properties(n)) for n in (count, count - 1)),
        ],
        2000,
    ),
}
"""By the larger input's description: the case, and the smaller one's count."""


def _usage(arguments: list[object]) -> tuple[float, float]:
    """A command's CPU time in ms, and its peak in MB. It must come to a verdict."""
    command = [sys.executable, "-S", "-c", USAGE, os.environ["SCHEMAGATE_BIN"], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    status, seconds, kib = done.stdout.split()
    if status not in ("0", "1"):
        raise RuntimeError(f"schemagate {arguments} exits with {status}: {done.stderr}")
    return float(seconds) * 1000, int(kib) * 1024 / 1e6


def growth(stage: Stage) -> Iterator[Result]:
    """`validate` and `compat` on large payloads and schemas, beside those of a tenth of the size"""
    for about, (case, count) in CASES.items():
        commands = [case(stage, times * stage.effort.scaled(count)) for times in (10, 1)]
        rounds = [[_usage(command) for command in commands] for _ in range(stage.effort.rounds)]
        for index, unit in enumerate(["ms CPU", "MB"]):
            large, small = (min(each[size][index] for each in rounds) for size in (0, 1))
            yield Result(GROWTH, about, unit, large, "a tenth", small, "≤ 10×", large <= 10 * small)


ROWS = [growth]
