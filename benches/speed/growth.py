"""Ten times the packages, ten times the archive, and how quickly Ctrl-C ends a build."""

import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import Bench, Ran, Row, Word, expect, walls, write
from .packages import acquainted_cache, children, install, recipe, restore

# A compiler's own program, over and over: one large file and many small ones, each 15 times the number of pieces in MB.
LARGE = """for piece in $(seq "$0"); do
    head -c 15000000 "$(gcc -print-prog-name=cc1)" | tee -a "$PREFIX/large" | split -b 15000 -a 3 - "$PREFIX/$piece-"
done"""


def scripted(bench: Bench, count: int, *step: str) -> tuple[Word, ...]:
    """The arguments that ask for a tree of packages, each made by one command."""
    top = bench.directory()
    bench.commit(top / "source", {"data": ""}, "v1.0")
    steps = ", ".join(f"'''{word}'''" for word in step)
    for index in range(count):
        keys = f"build = 'script'\nlanguages = []\ndepends = {children(index, count)}\nsteps = [[{steps}]]"
        write(top, {f"recipes/lib{index}.toml": recipe(top / "source", keys)})
    return ("--recipes", top / "recipes", "lib0")


def life(bench: Bench, specs: tuple[Word, ...]) -> dict[str, list[Ran]]:
    runs: dict[str, list[Ran]] = {"install": [], "nothing to do": [], "push": [], "restore": []}
    for _ in range(bench.repeats):
        cache, remote = bench.directory(), bench.directory()
        runs["install"].append(install(bench, cache, "built", *specs))
        runs["nothing to do"].append(install(bench, cache, "present", *specs))
        runs["push"].append(bench.stack(cache, "cache", "push", "--remote", remote, *specs))
        runs["restore"].append(restore(bench, acquainted_cache(bench, *specs), remote, *specs))
    return runs


def rows(bench: Bench) -> Iterator[Row | str]:
    few, many = (life(bench, scripted(bench, count, "cp", "data", "{{ prefix }}")) for count in (20, 200))
    for work in ("install", "nothing to do", "restore"):
        yield Row(f"200 packages: {work}", walls(many[work]), "20 packages", walls(few[work]), 12)
    small, large = (life(bench, scripted(bench, 1, "sh", "-ec", LARGE, pieces)) for pieces in ("2", "20"))
    for work in ("push", "restore"):
        yield Row(f"600 MB in 20,001 files: {work}", walls(large[work]), "a tenth of it", walls(small[work]), 12)
    peak = max(ran.peak_bytes for runs in (*many.values(), *large.values()) for ran in runs)
    yield f"| Peak memory of any process in the last five rows | {peak / 1e6:.0f} MB | | | < 200 MB |"
    slowest = max(interrupted(bench) for _ in range(bench.repeats))
    yield f"| From Ctrl-C until a build that ignores it is dead | {slowest * 1e3:.0f} ms | | | < 2 s |"


def interrupted(bench: Bench) -> float:
    cache = bench.directory()
    specs = scripted(bench, 1, "sh", "-c", "trap '' INT TERM; echo $$ >pid.new; mv pid.new pid; exec sleep 600")
    argv = bench.stack_command(cache, "install", *specs)
    with subprocess.Popen(argv, env=bench.environment(), stderr=subprocess.DEVNULL) as child:
        while not (found := list(cache.glob("*/build/*/source/pid"))):
            expect(child.poll(), None)
            time.sleep(0.01)
        build = Path("/proc") / found[0].read_text().strip()
        started = time.perf_counter()
        child.send_signal(signal.SIGINT)
        expect(child.wait(), 130)
    expect(build.exists(), False)
    return time.perf_counter() - started
