"""A portable project: getting its toolchain against pixi, sharing it with a second project, and having nothing to do."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .measure import Bench, Ran, Row, Word, copy, expect, network_variables, walls, write
from .tiny import COUNT, QUICK_REPEATS, REQUEST, Tree
from .toolchain import CondaFile, LockedToolchain

LARGE_COUNT = 100
MEMORY_TARGET = 400e6
# A restore needs none of these tools. Naming them makes it download as much as a build with autotools would.
MANIFEST = """specs = ["{library}"]
recipes = ["{recipes}"]

[toolchain]
portable = true
tools = ["autoconf", "bash"]
"""


@dataclass(frozen=True)
class Traced:
    """What `strace` saw of one command."""

    children: int
    connections: int
    package_files: int
    stdout: str


class Sides:
    def __init__(self, bench: Bench, count: int) -> None:
        self.bench, self.tree, self.remote = bench, Tree(bench, count), bench.directory()
        self.network = network_variables()

    def project(self, library: str) -> Path:
        project = self.bench.directory()
        write(project, {"stack.toml": MANIFEST.format(library=library, recipes=self.tree.top / "recipes")})
        return project

    def stack(self, cache: Path, project: Path, *arguments: Word) -> Ran:
        return self.bench.stack(cache, *arguments, cwd=project, env=self.network)

    def traced(self, cache: Path, project: Path, *arguments: Word) -> Traced:
        trace = self.bench.directory() / "trace"
        strace: tuple[Word, ...] = ("strace", "-fo", trace, "--trace=execve,connect,openat")
        ran = self.bench.run(*strace, *self.bench.stack_command(cache, *arguments), cwd=project, env=self.network)
        calls = trace.read_text()
        return Traced(
            calls.count("execve(") - 1, calls.count("connect("), calls.count("/channel/archives/"), ran.stdout
        )

    def stack_from_nothing(self, cache: Path, template: Path, toolchain: LockedToolchain) -> Ran:
        project = copy(template, self.bench.directory())
        ran = self.stack(cache, project, "install", "--json", "--cache-only", "--remote", self.remote)
        expect(statuses(ran.stdout, "toolchain"), ["downloaded"] * toolchain.group_count)
        expect(LockedToolchain(project).files, toolchain.files)
        self.stack(cache, project, "cache", "verify")
        return ran

    def pixi_from_nothing(self, template: Path, *flags: Word) -> Ran:
        workspace = copy(template, self.bench.directory())
        ran = self.bench.pixi(workspace / "cache", workspace, "install", *flags)
        self.bench.run(workspace / ".pixi/envs/default/bin/cmake", "--version")
        return ran


def statuses(stdout: str, key: str) -> list[str]:
    return [item["status"] for item in json.loads(stdout)[key]]


def rows(bench: Bench) -> Iterator[object]:
    sides = Sides(bench, COUNT)
    # The first project has one library with no dependency, so that nearly all of its time is the toolchain's.
    cache, first, whole = bench.directory(), sides.project(f"lib{COUNT - 1}"), sides.project("lib0")
    sides.stack(cache, first, "lock")
    sides.stack(cache, whole, "lock")
    sides.stack(cache, whole, "cache", "warm", "--remote", sides.remote)
    yield from against_pixi(sides, first)
    yield from second_project(sides, first, whole)

    sides = Sides(bench, LARGE_COUNT)
    large = sides.project("lib0")
    sides.stack(cache, large, "install")
    yield from with_nothing_to_do(sides, cache, large, 0.01)


def against_pixi(sides: Sides, locked: Path) -> Iterator[object]:
    bench, toolchain = sides.bench, LockedToolchain(locked)
    pixi_locked, pixi_unlocked = bench.directory(), bench.directory()
    write(pixi_locked, {"pixi.toml": toolchain.pixi_manifest({file.name for file in toolchain.files})})
    write(pixi_unlocked, {"pixi.toml": toolchain.pixi_manifest(toolchain.named)})
    bench.pixi(bench.directory(), pixi_locked, "lock")
    urls = [line for line in (pixi_locked / "pixi.lock").read_text().splitlines() if "- conda: " in line]
    pixi_files = {CondaFile.parse(url) for url in urls}

    size = f"{len(toolchain.files)} packages of {toolchain.size / 1e6:.0f} MB"
    peer = f"pixi, {len(pixi_files)} packages, {len(pixi_files & toolchain.files)} of them the same files"
    cases = [
        (f"From a lock and an empty cache to a ready toolchain, {size}", locked, peer, pixi_locked, ["--frozen"], 1.1),
        ("The same with no lock", sides.project(f"lib{COUNT - 1}"), "pixi", pixi_unlocked, [], None),
    ]
    for work, project, peer, workspace, flags, target in cases:
        ours, theirs = [], []
        for _ in range(bench.real_repeats):
            ours.append(sides.stack_from_nothing(bench.directory(), project, toolchain))
            theirs.append(sides.pixi_from_nothing(workspace, *flags))
        yield Row(work, walls(ours), peer, walls(theirs), target)
        own, other = (max(ran.peak_bytes for ran in runs) for runs in (ours, theirs))
        figures = f"{own / 1e6:.0f} MB | pixi: {other / 1e6:.0f} MB | {own / other:.3g}"
        yield f"| The same: peak memory | {figures} | < {MEMORY_TARGET / 1e6:.0f} MB |"


def second_project(sides: Sides, first: Path, second: Path) -> Iterator[object]:
    cache = sides.bench.directory()
    sides.stack_from_nothing(cache, first, LockedToolchain(first))
    traced = sides.traced(cache, second, "install", "--json", "--cache-only", "--remote", sides.remote)
    installed = statuses(traced.stdout, "toolchain").count("downloaded")
    counts = (
        f"{traced.connections} connections, {traced.package_files} package files opened, {installed} groups installed"
    )
    yield f"| A second project with that toolchain | {counts} | | | none |"
    yield from with_nothing_to_do(sides, cache, second, 0.02)


def with_nothing_to_do(sides: Sides, cache: Path, project: Path, target: float) -> Iterator[object]:
    bench, tree = sides.bench, sides.tree
    objects = bench.directory()
    configure = (
        "cmake",
        "-S",
        tree.top / "consumer",
        "-B",
        objects,
        "--toolchain",
        project / ".stack/default/toolchain.cmake",
    )
    sides.stack(cache, project, "run", "--", *configure)
    sides.stack(cache, project, "run", "--", "cmake", "--build", objects)
    expect(bench.run(objects / "app").stdout, str(tree.count))

    home = copy(tree.exported_home, bench.directory())
    bench.conan(home, "install", *REQUEST, "--build=missing")
    ours = [sides.stack(cache, project, "install") for _ in range(QUICK_REPEATS)]
    theirs = [bench.conan(home, "install", *REQUEST) for _ in range(bench.repeats)]
    work = f"`install` of a portable project of {tree.count} packages, with nothing to do"
    yield Row(work, walls(ours), "Conan", walls(theirs), target)
    idle = sides.traced(cache, project, "install")
    counts = f"{idle.children} child processes, {idle.connections} connections"
    yield f"| The same | {counts} | | | none |"
