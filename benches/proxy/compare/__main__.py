"""Runs the chosen rows. The tables go to standard output, and progress to standard error."""

import argparse
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import growth, peers, report, wide
from compare.measure import Effort, stolen_seconds
from compare.results import Result, validators
from compare.stage import Stage

Row = Callable[[Stage], Iterator[Result]]
GROUPS = {
    "peers": {row.__name__: row.__doc__ for row in peers.ROWS},
    "wide": {name: about for name, (about, _) in wide.CASES.items()}
    | {row.__name__: row.__doc__ for row in wide.ROWS + growth.ROWS},
}


def arguments() -> argparse.Namespace:
    listing = [
        f"{group}:\n" + "\n".join(f"  {name:<13}{about}" for name, about in rows.items())
        for group, rows in GROUPS.items()
    ]
    parser = argparse.ArgumentParser(
        "benches/proxy/run", epilog="\n\n".join(listing), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a row or a group from below (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="of each side; the median counts (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="of one round (default: 2)")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies rates and amounts, for a quick trial"
    )
    parser.add_argument("--chart", type=Path, help="where to write the SVG (default: target/performance.svg)")
    parsed = parser.parse_args()
    if min(parsed.rounds, parsed.seconds, parsed.scale) <= 0:
        parser.error("--rounds, --seconds and --scale must be above 0")
    parsed.rows = [name for word in parsed.rows or GROUPS for name in GROUPS.get(word, [word])]
    if unknown := set(parsed.rows).difference(*GROUPS.values()):
        parser.error(f"there is no row {', '.join(sorted(unknown))}; --help lists them")
    return parsed


def chosen(names: list[str]) -> dict[str, Row]:
    """The cases of the sink take turns with one another, so they run as one."""
    rows: dict[str, Row] = {row.__name__: row for row in peers.ROWS if row.__name__ in names}
    if cases := [name for name in wide.CASES if name in names]:
        rows[", ".join(cases)] = partial(wide.workloads, names=cases)
    return rows | {row.__name__: row for row in wide.ROWS + growth.ROWS if row.__name__ in names}


def main() -> int:
    options, target = arguments(), Path(os.environ["CARGO_TARGET_DIR"])
    effort = Effort(options.rounds, options.seconds, options.scale)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # An exception unwinds the stage, which stops its servers.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    results: list[Result] = []
    failed = []
    for name, row in chosen(options.rows).items():
        start, stolen = time.monotonic(), stolen_seconds()
        print(f"{name} ...", end=" ", file=sys.stderr, flush=True)
        try:
            with TemporaryDirectory() as folder, ExitStack() as stack:
                results += row(Stage(effort, Path(folder), stack))
        except Exception:
            traceback.print_exc()
            failed.append(name)
        seconds = time.monotonic() - start
        share = (stolen_seconds() - stolen) / seconds / (os.cpu_count() or 1)
        print(f"{seconds:.0f} s, {share:.0%} of it stolen by the host", file=sys.stderr)
    results += validators(target / "criterion")
    print(report.markdown(results, effort))
    if chart := report.chart(results):
        path = options.chart or target / "performance.svg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chart)
        print(f"The chart is {path}", file=sys.stderr)
    if failed:
        print(f"These rows failed: {'; '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
