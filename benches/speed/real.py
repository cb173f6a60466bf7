"""The libraries of examples/hello-hpc: on a bare machine, built cold, restored, packed, and rebuilt after a small commit."""

import json
from collections.abc import Iterator
from pathlib import Path

from .bare import HELLO, SCRIPT, BareSides
from .measure import REPOSITORY, Bench, Ran, Row, Word, cores, cpus, expect, walls, write
from .packages import acquainted_cache, install, prefixes, restore

NAMES = ("ucx", "gloo", "kokkos", "boost", "benchmark")
STACK = "ucx@1.13.1 gloo +shared kokkos@3.4.01 +shared boost@1.83.0 +shared benchmark@1.9.1 +shared"
# The recipe installs only the headers that are needed. This adds all others, as Boost's own `b2 install` does.
WHOLE_BOOST = """build = 'script'
languages = []
steps = [['sh', '-ec', 'cp -a "$0/." "$PREFIX"; cp -r libs/*/include libs/numeric/*/include "$PREFIX"', '{built}']]
source = {{ git = '{mirror}', versions = [{{ version = '1.83.0', tag = 'boost-1.83.0' }}] }}
"""
# It runs the script's commands, so the options are the same, and Conan copies no source and no result.
CONANFILE = """from conan import ConanFile

class Library(ConanFile):
    name, version, package_type = "{name}", "1.0", "shared-library"
    settings = "os", "arch", "compiler", "build_type"
    def build(self): self.run(f"'{script}' '{mirrors}' '{{self.package_folder}}' {jobs} {name}")
"""


def say_hello(bench: Bench, *directories: Path, has_runpaths: bool = True) -> None:
    objects = bench.build_with_cmake(HELLO, "-DCMAKE_PREFIX_PATH=" + ";".join(map(str, directories)))
    libraries = ":".join(f"{directory}/lib" for directory in directories)
    bench.run(objects / "hello-hpc", env={} if has_runpaths else {"LD_LIBRARY_PATH": libraries})


def as_upstream(bench: Bench) -> Path:
    """The mirrors, with Boost as a superproject whose libraries are submodules."""
    mirrors = bench.directory()
    bench.run(REPOSITORY / "scripts/split-boost", bench.mirrors, mirrors)
    for name in ("ucx.git", "gloo.git", "kokkos.git", "benchmark.git"):
        (mirrors / name).symlink_to(bench.mirrors / name)
    return mirrors


def by_script(bench: Bench, mirrors: Path) -> Ran:
    directory = bench.directory()
    ran = bench.time(SCRIPT, mirrors, directory / "prefix", str(cores()), cwd=directory)
    say_hello(bench, directory / "prefix", has_runpaths=False)
    return ran


def by_conan(bench: Bench, mirrors: Path) -> Ran:
    home, recipes = bench.conan_home(), bench.directory()
    for name in NAMES:
        conanfile = CONANFILE.format(name=name, script=SCRIPT, mirrors=mirrors, jobs=cores())
        write(recipes / name, {"conanfile.py": conanfile})
        bench.conan(home, "export", "--no-remote", recipes / name)
    requires = [f"--requires={name}/1.0" for name in NAMES]
    ran = bench.conan(home, "install", *requires, "--no-remote", "--build=missing", "--format=json")
    nodes = json.loads(ran.stdout)["graph"]["nodes"].values()
    say_hello(bench, *(Path(node["package_folder"]) for node in nodes if node["name"] in NAMES), has_runpaths=False)
    return ran


def rows(bench: Bench) -> Iterator[Row]:
    mirrors = as_upstream(bench)
    bare = BareSides(bench, mirrors)
    yield from bare.rows()

    specs: tuple[Word, ...] = ("--git-mirror", mirrors, STACK)
    ours, conans, parallel = [], [], []
    for _ in range(bench.real_repeats):
        cache = bench.directory()
        ours.append(install(bench, cache, "built", f"--timings={REPOSITORY}/target/real-stack.html", *specs))
        say_hello(bench, *prefixes(ours[-1]).values())
        conans.append(by_conan(bench, mirrors))
        parallel.append(by_script(bench, mirrors))
    yield Row("The real stack, cold", walls(ours), "serial script", walls(bare.serial_scripts), 0.6)
    yield Row("The same", walls(ours), f"Conan with `-j{cores()}`", walls(conans), 0.9)
    yield Row("The same", walls(ours), f"script with `-j{cores()}`", walls(parallel), 0.85)
    yield Row("The same: CPU time", cpus(ours), f"script with `-j{cores()}`", cpus(parallel), None)

    remote = bench.directory()
    bench.stack(cache, "cache", "push", "--remote", remote, *specs)
    restores = [restore(bench, bench.directory(), remote, *specs) for _ in range(bench.repeats)]
    say_hello(bench, *prefixes(restores[-1]).values())
    yield Row("Restoring the real stack into an empty cache", walls(restores), "building it", walls(ours), 0.01)
    yield from packing(bench, cache, prefixes(ours[-1])["boost"].resolve())
    yield after_a_commit(bench)


def packing(bench: Bench, cache: Path, built: Path) -> Iterator[Row]:
    recipes = bench.directory()
    (recipes / "boost.toml").write_text(WHOLE_BOOST.format(built=built, mirror=bench.mirrors / "boost.git"))
    specs: tuple[Word, ...] = ("--recipes", recipes, "boost")
    prefix = prefixes(install(bench, cache, "built", *specs))["boost"].resolve()
    sizes = [path.stat().st_size for path in prefix.rglob("*") if path.is_file()]
    pushes, packs, restores, unpacks, synced = [], [], [], [], []
    for _ in range(bench.repeats):
        remote, archive, tree = bench.directory(), bench.directory() / "boost.tar.zst", bench.directory()
        pushes.append(bench.stack(cache, "cache", "push", "--remote", remote, *specs))
        packs.append(bench.time("tar", "--zstd", "-cf", archive, ".", cwd=prefix))
        restores.append(restore(bench, acquainted_cache(bench, *specs), remote, *specs))
        unpacks.append(bench.time("tar", "--zstd", "-xf", archive, cwd=tree))
        bench.run("diff", "-r", prefix, tree)
        synced.append(bench.time("sh", "-ec", 'tar --zstd -xf "$0"; sync -f .', archive, cwd=bench.directory()))
    yield Row(
        f"Pushing Boost, {sum(sizes) / 1e6:.0f} MB in {len(sizes):,} files",
        walls(pushes),
        "`tar --zstd`",
        walls(packs),
        1.0,
    )
    yield Row("Restoring Boost, with relocation", walls(restores), "`tar --zstd`", walls(unpacks), 1.25)
    yield Row("The same", walls(restores), "`tar --zstd`, then `sync`", walls(synced), None)


def after_a_commit(bench: Bench) -> Row:
    changed = "src/ucp/core/ucp_rkey.c"
    colds, warms = [], []
    for _ in range(bench.real_repeats):
        cache, mirror = bench.directory(), bench.directory()
        clone = mirror / "ucx.git"
        bench.run("git", "clone", "--quiet", bench.mirrors / "ucx.git", clone)
        specs: tuple[Word, ...] = ("--git-mirror", mirror, "ucx@git.master=1.13.1")
        colds.append(install(bench, cache, "built", *specs))
        addition = 'const char ucp_news[] = "the next commit";\n'
        bench.commit(clone, {changed: (clone / changed).read_text() + addition})
        warms.append(install(bench, cache, "built", f"--timings={REPOSITORY}/target/next-commit.html", *specs))
        old, new = (prefixes(ran)["ucx"] for ran in (colds[-1], warms[-1]))
        bench.run(new / "bin/ucx_info", "-d")
        expect(b"the next commit" in (new / "lib/libucp.so").read_bytes(), True)
        expect([path for path in new.rglob("*") if path.is_file() and old.name.encode() in path.read_bytes()], [])
    return Row("UCX after a commit that changes one C file", walls(warms), "its cold build", walls(colds), 0.4)
