"""From a Debian system with no tools to a running examples/hello-hpc: with stack and a warm remote, with apt, and with pixi."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .measure import REPOSITORY, Bench, Ran, Row, Word, copy, cores, expect, network_variables, walls, write
from .packages import prefixes
from .toolchain import LockedToolchain

HELLO = REPOSITORY / "examples/hello-hpc"
SCRIPT = REPOSITORY / "benches/real-stack"
PROJECT = "/root/project"
# The install scripts of Debian's packages run as root, so they must not see the processes of the real machine.
OWN_PROCESSES = ("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--new-session", "--die-with-parent")

WITH_STACK = """stack install --json --locked --cache-only --remote "$REMOTE" >installed.json
stack run --locked -- cmake --preset stack-default
stack run --locked -- cmake --build build/default --parallel "$JOBS"
build/default/hello-hpc"""
APT = """apt-get update
apt-get install --yes --no-install-recommends autoconf automake cmake g++ git libtool make pkg-config"""
SERIAL_SCRIPT = 'mkdir ../sources; cd ../sources; "$SCRIPT" "$MIRRORS" /root/prefix 1'
AFTER_SCRIPT = """cmake -B build -DCMAKE_PREFIX_PATH=/root/prefix
cmake --build build --parallel "$JOBS"
LD_LIBRARY_PATH=/root/prefix/lib build/hello-hpc"""
WITH_PIXI = """pixi install {flags}
pixi run --as-is cmake -B build -DCMAKE_CXX_COMPILER="$(uname -m)-conda-linux-gnu-g++" -DCMAKE_PREFIX_PATH={libraries} \
    -DCMAKE_EXE_LINKER_FLAGS={link_flags}
pixi run --as-is cmake --build build --parallel "$JOBS"
build/hello-hpc"""


def bare_system() -> str:
    """The script needs the caller's environment, which says where its systems are kept."""
    return subprocess.check_output([REPOSITORY / "scripts/debian-root", "bookworm"], text=True).strip()


class BareMachine:
    """A new copy of the system, with a copy of `project`. It sees each of `shared` read-only, at the same path."""

    def __init__(self, bench: Bench, project: Path, *shared: Path) -> None:
        self.bench, self.root = bench, bench.directory()
        bench.run("cp", "-aT", bare_system(), self.root)
        self.project = copy(project, self.root / PROJECT.lstrip("/"))
        self.shared = [*shared, Path("/etc/resolv.conf"), Path("/sys")]

    def time(self, script: str, **variables: Word) -> Ran:
        mounts: list[Word] = ["--bind", self.root, "/", "--dev", "/dev", "--proc", "/proc"]
        mounts += [word for path in self.shared for word in ("--ro-bind", path, path)]
        mounts += ["--ro-bind", self.bench.stack_program, "/usr/local/bin/stack"]
        own = {"HOME": "/root", "JOBS": str(cores()), "DEBIAN_FRONTEND": "noninteractive"}
        own["PATH"] = f"/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:{self.bench.pixi_program.parent}"
        env = {**network_variables(), **own, **variables}
        return self.bench.time("bwrap", *OWN_PROCESSES, *mounts, "--chdir", PROJECT, "sh", "-ec", script, env=env)


class BareSides:
    def __init__(self, bench: Bench, mirrors: Path) -> None:
        self.bench, self.mirrors = bench, mirrors
        self.project, self.cache, self.remote = copy(HELLO, bench.directory()), bench.directory(), bench.directory()
        self.serial_scripts: list[Ran] = []
        """The part of each run with apt that builds the libraries."""
        with (self.project / "stack.toml").open("a") as manifest:
            manifest.write("\n[toolchain]\nportable = true\n")
        self.warm("lock")
        self.libraries = prefixes(self.warm("cache", "warm", "--json", "--locked", "--remote", self.remote))
        self.checkout = copy(HELLO, bench.directory())
        write(self.checkout, {name: (self.project / name).read_text() for name in ("stack.toml", "stack.lock")})

    def warm(self, *arguments: Word) -> Ran:
        with_mirror: tuple[Word, ...] = ("--git-mirror", self.mirrors, *arguments)
        return self.bench.stack(self.cache, *with_mirror, cwd=self.project, env=network_variables())

    def with_stack(self) -> tuple[Ran, LockedToolchain]:
        """It also returns the part of the toolchain that was downloaded."""
        machine = BareMachine(self.bench, self.checkout, self.remote)
        ran = machine.time(WITH_STACK, REMOTE=self.remote)
        installed = json.loads((machine.project / "installed.json").read_text())
        expect({package["status"] for package in installed["packages"]}, {"restored"})
        groups = [group["name"] for group in installed["toolchain"] if group["status"] == "downloaded"]
        return ran, LockedToolchain(self.checkout, groups)

    def with_apt(self) -> float:
        machine = BareMachine(self.bench, HELLO, self.mirrors, self.bench.mirrors, SCRIPT)
        tools = machine.time(APT)
        self.serial_scripts.append(machine.time(SERIAL_SCRIPT, SCRIPT=SCRIPT, MIRRORS=self.mirrors))
        return tools.wall + self.serial_scripts[-1].wall + machine.time(AFTER_SCRIPT).wall

    def with_pixi(self, toolchain: LockedToolchain, is_locked: bool) -> Ran:
        """The libraries are there already, and cost no time."""
        workspace, pixi = copy(HELLO, self.bench.directory()), self.bench.pixi_program
        names = {file.name for file in toolchain.files} if is_locked else toolchain.named
        write(workspace, {"pixi.toml": toolchain.pixi_manifest(names)})
        if is_locked:
            self.bench.pixi(self.cache / "pixi", workspace, "lock")
        libraries = shlex.quote(";".join(map(str, self.libraries.values())))
        # This linker looks for the libraries that a library needs only inside its sysroot.
        link_flags = shlex.quote(" ".join(f"-Wl,-rpath-link,{prefix}/lib" for prefix in self.libraries.values()))
        script = WITH_PIXI.format(flags="--frozen" if is_locked else "", libraries=libraries, link_flags=link_flags)
        machine = BareMachine(self.bench, workspace, self.cache, pixi.parents[1])
        return machine.time(script, PIXI_TLS_ROOT_CERTS="native")

    def rows(self) -> Iterator[Row]:
        ours, locked, unlocked, apt = [], [], [], []
        for _ in range(self.bench.real_repeats):
            ran, toolchain = self.with_stack()
            ours.append(ran)
            locked.append(self.with_pixi(toolchain, is_locked=True))
            unlocked.append(self.with_pixi(toolchain, is_locked=False))
            apt.append(self.with_apt())
        work = "A bare machine to a running `hello-hpc`, with a warm remote"
        yield Row(work, walls(ours), "apt and the serial script", apt, 0.15)
        yield Row("The same", walls(ours), "pixi with a lock, and no library to get", walls(locked), 1.2)
        yield Row("The same", walls(ours), "pixi with no lock, and no library to get", walls(unlocked), 1.2)
