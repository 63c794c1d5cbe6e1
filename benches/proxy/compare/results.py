"""A line of a table, and the validators' lines, which come from criterion's files."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PEERS, WIDE, VALIDATORS = "Beside other relays", "Other workloads", "Validators"
GROWTH = "Ten times the size"

_VALIDATOR_TARGETS = {
    **{f"avro/{size}": target for size, target in [("small", 4), ("medium", 4), ("large", 2.5)]},
    **{f"protobuf/{size}": target for size, target in [("small", 5), ("medium", 5), ("large", 2.5)]},
    **{
        f"{kind}/{size}{keys}": target
        for kind in ("schema", "pulsar")
        for size in ("small", "medium", "large")
        for keys, target in [("", 2), ("-mixed", 1.5)]
    },
}


@dataclass(frozen=True)
class Result:
    table: str
    measure: str
    unit: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: str = ""
    met: bool | None = None
    bar: tuple[str, float] | None = None
    """For the chart: a short label and a ratio."""


def validators(criterion: Path) -> Iterator[Result]:
    """Each benchmark group that has timed schemagate beside one peer."""
    groups: dict[str, dict[str, float]] = defaultdict(dict)
    for file in criterion.glob("**/new/benchmark.json"):
        about = json.loads(file.read_text())
        nanoseconds = json.loads(file.with_name("estimates.json").read_text())["median"]["point_estimate"]
        if size := (about["throughput"] or {}).get("Bytes"):
            groups[about["group_id"]][about["function_id"]] = size / nanoseconds * 1000
    order = list(_VALIDATOR_TARGETS)
    for name in sorted(groups, key=lambda name: (order.index(name) if name in order else len(order), name)):
        speeds, target = groups[name], _VALIDATOR_TARGETS.get(name)
        ours = speeds.pop("schemagate", None)
        if ours is None or len(speeds) != 1:
            continue
        [(peer_name, peer)] = speeds.items()
        if target is None:
            yield Result(VALIDATORS, name, "MB/s", ours, peer_name, peer)
        else:
            bar = None if name.endswith("-mixed") else (name, ours / peer)
            met = ours / peer >= target
            yield Result(VALIDATORS, name, "MB/s", ours, peer_name, peer, f"≥ {target}×", met, bar)
