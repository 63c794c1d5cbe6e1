import json
import random
from pathlib import Path

from harness import build
from harness.proxy import schemagate

from .schemas import Generator

PAIRS = 1000


def test_backward_compatibility_agrees_with_java_avro(tmp_path):
    pairs = [(f"{seed}-old.avsc", f"{seed}-new.avsc") for seed in range(PAIRS)]
    for seed, files in enumerate(pairs):
        for file, schema in zip(files, Generator(random.Random(seed)).pair(), strict=True):
            (tmp_path / file).write_text(json.dumps(schema))

    classpath = build.java_classpath(Path(__file__).parent)
    printed = build.run(*build.java(classpath, "Resolve", *sum(pairs, ())), cwd=tmp_path)
    expected = [{"true": 0, "false": 1}[line] for line in printed.split() if line in ("true", "false")]
    assert min(expected.count(0), expected.count(1)) > PAIRS / 4

    disagreements = []
    for files, code in zip(pairs, expected, strict=True):
        done = schemagate("compat", "--strategy", "backward", *files, cwd=tmp_path)
        if done.returncode != code:
            disagreements.append((files, done.stdout + done.stderr))
    assert disagreements == []
