"""Builds that are nearly the same: the room that they take, and the time to restore the second."""

import json
from collections.abc import Iterator
from pathlib import Path

from .measure import Bench, Row, Word, expect, walls
from .packages import acquainted_cache, install, prefixes, restore

BUILDS = 10
# It is near the end of the archive, so a restore must read nearly all of that.
CHANGED = "libs/config/include/boost/version.hpp"
HEADERS = """build = 'script'
languages = []
steps = [['sh', '-ec', 'cp -r libs/*/include libs/numeric/*/include "$PREFIX"']]
source = {{ git = '{repository}', tag = 'v{{{{ version }}}}', versions = {versions} }}
"""


def disk_use(bench: Bench, path: Path) -> int:
    return int(bench.run("du", "-s", "-B1", path).stdout.split()[0])


def rows(bench: Bench) -> Iterator[object]:
    repository, recipes, cache, remote = (bench.directory() for _ in range(4))
    bench.run("git", "clone", "--quiet", bench.mirrors / "boost.git", repository)
    versions = [f"{number}.0" for number in range(BUILDS)]
    original = (repository / CHANGED).read_text()
    for version in versions:
        bench.commit(repository, {CHANGED: f"{original}// {version}\n"}, f"v{version}")
    (recipes / "headers.toml").write_text(HEADERS.format(repository=repository, versions=json.dumps(versions)))
    specs: list[tuple[Word, ...]] = [("--recipes", recipes, f"headers@{version}") for version in versions]

    prefix = prefixes(install(bench, cache, "built", *specs[0]))["headers"].resolve()
    one = disk_use(bench, cache)
    for spec in specs[1:]:
        install(bench, cache, "built", *spec)
    bench.stack(cache, "cache", "verify")
    ten = disk_use(bench, cache)
    yield (
        f"| The whole cache with {BUILDS} builds of Boost's headers that differ in one file | {ten / 1e6:.0f} MB "
        f"| with one: {one / 1e6:.0f} MB | {ten / one:.3g} | ≤ 1.5 |"
    )

    for spec in specs[:2]:
        bench.stack(cache, "cache", "push", "--remote", remote, *spec)
    archive = bench.directory() / "headers.tar.zst"
    bench.run("tar", "--zstd", "-cf", archive, ".", cwd=prefix)
    firsts, seconds, unpacks = [], [], []
    for _ in range(bench.repeats):
        other = acquainted_cache(bench, *specs[0])
        firsts.append(restore(bench, other, remote, *specs[0]))
        seconds.append(restore(bench, other, remote, *specs[1]))
        expect((prefixes(seconds[-1])["headers"] / "include/boost/version.hpp").read_text().endswith("// 1.0\n"), True)
        unpacks.append(bench.time("tar", "--zstd", "-xf", archive, cwd=bench.directory()))
    yield Row("Restoring the first of them", walls(firsts), "`tar --zstd`", walls(unpacks), 1.25)
    yield Row("Restoring the second", walls(seconds), "the first", walls(firsts), 0.5)
