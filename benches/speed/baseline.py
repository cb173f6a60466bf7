"""The rows of the tiny libraries, with another build of stack as the other side."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from .measure import Bench, Ran, Row, cpus, walls
from .packages import acquainted_cache, install, restore
from .tiny import QUICK_REPEATS, Tree, crowded_cache


class Side:
    """One of the two binaries, with a cache and a remote that it filled itself."""

    def __init__(self, bench: Bench, tree: Tree) -> None:
        self.bench, self.tree = bench, tree
        self.cache, self.remote = bench.directory(), bench.directory()
        install(bench, self.cache, "built", *tree.specs)
        bench.stack(self.cache, "cache", "push", "--remote", self.remote, *tree.specs)
        self.crowded = crowded_cache(bench, tree)

    def build(self) -> Ran:
        return self.tree.check_stack(install(self.bench, self.bench.directory(), "built", *self.tree.specs))

    def restore_into(self, cache: Path) -> Ran:
        return restore(self.bench, cache, self.remote, *self.tree.specs)


def rows(bench: Bench, baseline: Path) -> Iterator[Row]:
    tree = Tree(bench)
    sides = [Side(bench, tree), Side(replace(bench, stack_program=baseline), tree)]

    def in_turns(repeats: int, work: Callable[[Side], Ran]) -> list[list[Ran]]:
        runs: list[list[Ran]] = [[], []]
        for repeat in range(repeats):
            # The side that goes first changes each time, so that neither gains from the other's warm caches.
            for index in (0, 1) if repeat % 2 else (1, 0):
                runs[index].append(work(sides[index]))
        return runs

    quick: dict[str, Callable[[Side], Ran]] = {
        "`install` of 20 packages, with nothing to do": lambda side: side.bench.stack(
            side.cache, "install", *tree.specs
        ),
        "`resolve` of 20 packages, with nothing to ask": lambda side: side.bench.stack(
            side.cache, "resolve", *tree.specs
        ),
        "Restoring the 20 from a directory": lambda side: side.restore_into(acquainted_cache(side.bench, *tree.specs)),
        "The same, and probing and hashing the compiler first": lambda side: side.restore_into(bench.directory()),
        "Nothing to do, with 5,000 prefixes in the cache": lambda side: install(
            side.bench, side.crowded, "present", *tree.specs
        ),
    }
    for name, work in quick.items():
        ours, theirs = in_turns(QUICK_REPEATS, work)
        yield Row(name, walls(ours), "baseline", walls(theirs), None)
    ours, theirs = in_turns(bench.repeats, Side.build)
    yield Row("20 tiny libraries, cold: CPU time", cpus(ours), "baseline", cpus(theirs), None)
    yield Row("The same: wall time", walls(ours), "baseline", walls(theirs), None)
