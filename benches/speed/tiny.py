"""Tiny CMake libraries in a tree: stack, Conan and a plain script."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from .measure import Bench, Ran, Row, Word, copy, cpus, expect, walls, write
from .packages import acquainted_cache, children, install, prefixes, recipe, restore

COUNT = 20
CROWD = 5000
QUICK_REPEATS = 30

LIBRARY = """cmake_minimum_required(VERSION 3.16)
project({name} C)
add_library({name} {name}.c)
foreach(below {below})
  find_package(${{below}} CONFIG REQUIRED)
  target_link_libraries({name} PRIVATE ${{below}}::${{below}})
endforeach()
install(TARGETS {name} EXPORT targets)
install(EXPORT targets NAMESPACE {name}:: DESTINATION lib/cmake/{name})
install(FILES {name}-config.cmake DESTINATION lib/cmake/{name})
"""
CONFIG = """foreach(below {below})
  find_package(${{below}} CONFIG REQUIRED)
endforeach()
include(${{CMAKE_CURRENT_LIST_DIR}}/targets.cmake)
"""
CONANFILE = """from conan import ConanFile
from conan.tools.cmake import CMake, cmake_layout

class Library(ConanFile):
    name, version, package_type = "{name}", "1.0", "static-library"
    settings = "os", "arch", "compiler", "build_type"
    generators = "CMakeToolchain", "CMakeDeps"
    requires = {requires}
    def layout(self): cmake_layout(self)
    def source(self): self.run("git clone --quiet --branch v1.0 {repository} .")
    def build(self): cmake = CMake(self); cmake.configure(); cmake.build()
    def package(self): CMake(self).install()
    def package_info(self): self.cpp_info.libs, self.cpp_info.includedirs = ["{name}"], []
"""
SCRIPT = """for name in $NAMES; do
    git clone --quiet --branch v1.0 "$SOURCES/$name" "$name"
    cmake -S "$name" -B "$name/build" -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$PWD/prefix"
    make -C "$name/build" install
done"""
CONSUMER = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nfind_package(lib0 CONFIG REQUIRED)\n"
    "add_executable(app app.c)\ntarget_link_libraries(app lib0::lib0)\n",
    "app.c": '#include <stdio.h>\nint lib0(void);\nint main(void) { printf("%d", lib0()); }\n',
}
REQUEST = ("--requires", "lib0/1.0", "--no-remote")


class Tree:
    def __init__(self, bench: Bench, count: int = COUNT) -> None:
        self.bench, self.top, self.count = bench, bench.directory(), count
        self.specs: tuple[Word, ...] = ("--recipes", self.top / "recipes", "lib0")
        self.bare_home = bench.conan_home()
        self.exported_home = copy(self.bare_home, bench.directory())
        write(self.top / "consumer", CONSUMER)
        for index in range(count):
            self.add_library(f"lib{index}", children(index, count))

    def add_library(self, name: str, below: list[str]) -> None:
        repository = self.top / "sources" / name
        declarations, calls = (
            "".join(form.format(child) for child in below) for form in ("int {}(void);\n", " + {}()")
        )
        files = {
            "CMakeLists.txt": LIBRARY.format(name=name, below=" ".join(below)),
            f"{name}-config.cmake": CONFIG.format(below=" ".join(below)),
            f"{name}.c": f"{declarations}int {name}(void) {{ return 1{calls}; }}\n",
        }
        self.bench.commit(repository, files, "v1.0")
        conanfile = CONANFILE.format(name=name, requires=[f"{child}/1.0" for child in below], repository=repository)
        keys = f"build = 'cmake'\nlanguages = ['c']\ndepends = {below}"
        write(self.top, {f"recipes/{name}.toml": recipe(repository, keys), f"conan/{name}/conanfile.py": conanfile})
        self.bench.conan(self.exported_home, "export", "--no-remote", self.top / "conan" / name)

    def check(self, *arguments: Word) -> None:
        objects = self.bench.build_with_cmake(self.top / "consumer", "-DCMAKE_BUILD_TYPE=Release", *arguments)
        expect(self.bench.run(objects / "app").stdout, str(self.count))

    def check_stack(self, ran: Ran) -> Ran:
        self.check("-DCMAKE_PREFIX_PATH=" + ";".join(map(str, prefixes(ran).values())))
        return ran

    def check_conan(self, home: Path) -> None:
        self.bench.conan(home, "install", *REQUEST, "-g", "CMakeToolchain", "-g", "CMakeDeps", "-of", home / "out")
        self.check("--toolchain", home / "out/conan_toolchain.cmake")

    def by_script(self) -> Ran:
        directory, names = self.bench.directory(), " ".join(f"lib{index}" for index in reversed(range(self.count)))
        ran = self.bench.time("sh", "-ec", SCRIPT, cwd=directory, env={"NAMES": names, "SOURCES": self.top / "sources"})
        self.check(f"-DCMAKE_PREFIX_PATH={directory}/prefix")
        return ran


def rows(bench: Bench) -> Iterator[Row]:
    tree = Tree(bench)
    ours, conans, scripts = [], [], []
    for _ in range(bench.repeats):
        cache, home = bench.directory(), copy(tree.exported_home, bench.directory())
        ours.append(tree.check_stack(install(bench, cache, "built", *tree.specs)))
        conans.append(bench.conan(home, "install", *REQUEST, "--build=missing"))
        tree.check_conan(home)
        scripts.append(tree.by_script())
    yield from idle(tree, cache, home)
    yield Row("20 tiny libraries, cold: CPU time", cpus(ours), "script", cpus(scripts), 1.05)
    yield Row("The same: wall time", walls(ours), "Conan", walls(conans), 0.6)
    yield from restoring(tree, cache, home)
    yield crowded(tree, cache)


def idle(tree: Tree, cache: Path, home: Path) -> Iterator[Row]:
    bench = tree.bench
    for work, command, peer in (
        ("nothing to do", "install", ["install"]),
        ("nothing to ask", "resolve", ["graph", "info"]),
    ):
        trace = bench.directory() / "trace"
        bench.run("strace", "-fo", trace, "--trace=execve", *bench.stack_command(cache, command, *tree.specs))
        expect(trace.read_text().count("execve("), 1)
        ours = [bench.stack(cache, command, *tree.specs) for _ in range(QUICK_REPEATS)]
        theirs = [bench.conan(home, *peer, *REQUEST) for _ in range(bench.repeats)]
        yield Row(f"`{command}` of 20 packages, with {work}", walls(ours), "Conan", walls(theirs), 0.02)


def restoring(tree: Tree, cache: Path, home: Path) -> Iterator[Row]:
    bench, remote, saved = tree.bench, tree.bench.directory(), tree.bench.directory() / "saved.tgz"
    bench.stack(cache, "cache", "push", "--remote", remote, *tree.specs)
    bench.conan(home, "cache", "save", "*:*", "--no-source", "--file", saved)
    ours, firsts, theirs = [], [], []
    for _ in range(bench.repeats):
        ours.append(tree.check_stack(restore(bench, acquainted_cache(bench, *tree.specs), remote, *tree.specs)))
        firsts.append(restore(bench, bench.directory(), remote, *tree.specs))
        other = copy(tree.bare_home, bench.directory())
        theirs.append(bench.conan(other, "cache", "restore", saved))
        tree.check_conan(other)
    yield Row("Restoring the 20 from a directory", walls(ours), "Conan", walls(theirs), 0.1)
    yield Row("The same, and probing and hashing the compiler first", walls(firsts), "Conan", walls(theirs), None)


def crowded_cache(bench: Bench, tree: Tree) -> Path:
    """The other prefixes are older builds of the same packages: copies of the entries, under other hashes."""
    cache = bench.directory()
    install(bench, cache, "built", *tree.specs)
    for path in list(cache.glob("entries/*/*.json")):
        entry, prefix = json.loads(path.read_text()), (cache / "store" / path.stem).resolve()
        for number in range(CROWD // COUNT - 1):
            other = hashlib.sha256(f"{path} {number}".encode()).hexdigest()
            directory = path.stem[:-16] + other[:16]
            path.with_stem(directory).write_text(json.dumps(entry | {"hash": other}))
            (cache / "manifests" / f"{directory}.json").write_text('{"files": []}')
            prefix.with_name(directory).mkdir()
            (cache / "store" / directory).symlink_to(prefix.with_name(directory))
    expect(len(json.loads(bench.stack(cache, "list", "--json").stdout)["packages"]), CROWD)
    return cache


def crowded(tree: Tree, sparse: Path) -> Row:
    bench, cache = tree.bench, crowded_cache(tree.bench, tree)
    pairs = [[install(bench, one, "present", *tree.specs) for one in (cache, sparse)] for _ in range(QUICK_REPEATS)]
    many, few = zip(*pairs, strict=True)
    return Row("Nothing to do, with 5,000 prefixes in the cache", walls(many), "with 20", walls(few), 1.2)
