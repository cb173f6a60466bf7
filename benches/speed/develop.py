"""One edit in a checkout of real Kokkos and of real UCX, against their own `make install` in a kept directory."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .measure import Bench, Row, cores, expect, walls, write
from .packages import prefixes

LISTS = """cmake_minimum_required(VERSION 3.21)
project(user CXX)
set(CMAKE_CXX_STANDARD 17)
find_package({package} CONFIG REQUIRED)
add_executable(user main.cpp apart.cpp)
target_link_libraries(user {target})
"""


@dataclass(frozen=True)
class Library:
    title: str
    spec: str
    # The script that configures it in its checkout with the recipe's options. `$0` is the prefix.
    configure: str
    source_file: str
    library_file: str
    header: str
    include: str
    package: str
    target: str

    @property
    def name(self) -> str:
        return self.spec.partition("@")[0]


KOKKOS = Library(
    title="Kokkos",
    spec="kokkos@3.4.01 +shared",
    configure='cmake -B objects -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON -DCMAKE_INSTALL_PREFIX="$0"',
    source_file="core/src/impl/Kokkos_Error.cpp",
    library_file="lib/libkokkoscore.so",
    header="algorithms/src/Kokkos_Random.hpp",
    include="Kokkos_Random.hpp",
    package="Kokkos",
    target="Kokkos::kokkos",
)
UCX = Library(
    title="UCX",
    spec="ucx@1.13.1",
    configure="""sed -i '/^BASE_CFLAGS=/s/-g -Wall -Werror/-Wall/' config/m4/compiler.m4
        ./autogen.sh; mkdir objects; cd objects
        ../contrib/configure-release --prefix="$0" CFLAGS=-O2 CXXFLAGS=-O2 \\
            --disable-{static,gtest,examples,doxygen-doc,numa,openmp} \\
            --without-{bfd,cuda,fuse3,gdrcopy,go,java,knem,mpi,rdmacm,rocm,ugni,verbs,xpmem}""",
    source_file="src/ucp/core/ucp_rkey.c",
    library_file="lib/libucp.so",
    header="src/ucp/api/ucp_def.h",
    include="ucp/api/ucp.h",
    package="ucx",
    target="ucx::ucp",
)


def rows(bench: Bench) -> Iterator[Row | str]:
    for library in (KOKKOS, UCX):
        yield from after_an_edit(bench, library)


def append(file: Path, line: str) -> None:
    file.write_text(f"{file.read_text()}\n{line}\n")


def after_an_edit(bench: Bench, library: Library) -> Iterator[Row | str]:
    plain, plain_prefix = bench.directory(), bench.directory()
    bench.run("git", "clone", "--quiet", bench.mirrors / f"{library.name}.git", plain)
    bench.run("bash", "-ec", library.configure, plain_prefix, cwd=plain)
    make_install = ("make", "-C", "objects", f"-j{cores()}", "install")
    bench.run(*make_install, cwd=plain)

    project, cache = bench.directory(), bench.directory()
    manifest = f"specs = [{json.dumps(library.spec)}]\ngit-mirror = {json.dumps(str(bench.mirrors))}\n"
    files = {
        "stack.toml": manifest,
        "CMakeLists.txt": LISTS.format(package=library.package, target=library.target),
        "main.cpp": f"#include <{library.include}>\nint main() {{}}\n",
        "apart.cpp": "int apart;\n",
    }
    write(project, files)
    checkout = Path(bench.stack(cache, "develop", library.name, cwd=project).stdout.strip())
    prefix = prefixes(bench.stack(cache, "install", "--json", cwd=project))[library.name]

    def edit(tree: Path, number: int) -> bytes:
        text = f"the edit number {number}"
        append(tree / library.source_file, f'__attribute__((used)) static const char edit_{number}[] = "{text}";')
        return text.encode()

    ours, serial, parallel = [], [], []
    for number in range(bench.repeats):
        text = edit(checkout, number)
        ours.append(bench.stack(cache, "install", cwd=project))
        edit(plain, number)
        parallel.append(bench.time(*make_install, cwd=plain))
        expect([text in (top / library.library_file).read_bytes() for top in (prefix, plain_prefix)], [True, True])
        edit(plain, bench.repeats + number)
        serial.append(bench.time("make", "-C", "objects", "install", cwd=plain))
    yield Row(f"{library.title} after an edit of one source file", walls(ours), "`make install`", walls(serial), 1.2)
    yield Row("The same", walls(ours), f"`make -j{cores()} install`", walls(parallel), 1.2)

    def compiled_files() -> int:
        return bench.run("cmake", "--build", "build/default", cwd=project).stdout.count("Building CXX object")

    bench.run("cmake", "--preset", "stack-default", cwd=project)
    expect(compiled_files(), 2)
    text = edit(checkout, bench.repeats)
    after_source = compiled_files()
    expect(text in (prefix / library.library_file).read_bytes(), True)
    append(checkout / library.header, "/* An edit. */")
    after_header = compiled_files()
    work = "Files that its user compiles after that edit, and after one of a header that 1 of 2 files includes"
    yield f"| {work} | {after_source} and {after_header} | | | 0 and 1 |"
