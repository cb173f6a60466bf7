"""Prints each row of the table as soon as it is measured."""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from . import baseline, conflict, develop, growth, imported, portable, real, sharing, tiny
from .measure import Bench, cores

GROUPS: dict[str, Callable[[Bench], Iterable[object]]] = {
    "tiny": tiny.rows,
    "growth": growth.rows,
    "develop": develop.rows,
    "sharing": sharing.rows,
    "conflict": conflict.rows,
    "import": imported.rows,
    "portable": portable.rows,
    "real": real.rows,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run")
    for name in ("--stack", "--conan", "--pixi", "--mirrors"):
        parser.add_argument(name, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--real-repeats", type=int, default=3)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("groups", nargs="*")
    given = parser.parse_args()
    if not set(given.groups) <= set(GROUPS) or min(given.repeats, given.real_repeats) < 1:
        parser.error(f"the groups are {', '.join(GROUPS)}, and each needs at least one repeat")
    with tempfile.TemporaryDirectory(prefix="bench", dir="/tmp") as work:
        bench = Bench(
            Path(work), given.stack, given.conan, given.pixi, given.mirrors, given.repeats, given.real_repeats
        )
        versions = [bench.run(peer, "--version").stdout.strip() for peer in (given.conan, given.pixi)]
        print(f"{cores()} cores, {', '.join(versions)}\n")
        print("| Work | `stack` | Against | Ratio | Target |\n|---|---|---|---|---|")
        tables = [baseline.rows(bench, given.baseline.resolve())] if given.baseline else []
        groups = given.groups or ([] if given.baseline else GROUPS)
        for row in chain(*tables, *(GROUPS[group](bench) for group in groups)):
            print(row, flush=True)


main()
