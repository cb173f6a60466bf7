"""Runs commands with a bare environment, times them, and compares the times."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Word = str | Path
REPOSITORY = Path(__file__).resolve().parents[2]
# A side that downloads gets these too, since a machine may reach the channel only with them.
NETWORK_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy")


@dataclass(frozen=True)
class Ran:
    wall: float
    cpu: float
    """Of the command and all its descendants."""
    peak_bytes: int
    stdout: str


@dataclass(frozen=True)
class Bench:
    work: Path
    stack_program: Path
    conan_program: Path
    pixi_program: Path
    mirrors: Path
    repeats: int
    real_repeats: int

    def directory(self) -> Path:
        """A new one each time: creating files where many were just deleted is slow on ext4."""
        return Path(tempfile.mkdtemp(dir=self.work))

    def environment(self, more: Mapping[str, Word] | None = None) -> dict[str, str]:
        own = {"PATH": "/usr/bin:/bin", "HOME": str(self.work), "LC_ALL": "C"}
        return own | {name: str(value) for name, value in (more or {}).items()}

    def run(self, *argv: Word, cwd: Path | None = None, env: Mapping[str, Word] | None = None) -> Ran:
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
            started = time.perf_counter()
            child = subprocess.Popen(
                argv, cwd=cwd or self.work, env=self.environment(env), stdout=stdout, stderr=stderr
            )
            _, child.returncode, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - started
            stdout.seek(0)
            stderr.seek(0)
            if child.returncode:
                sys.exit(f"{' '.join(map(str, argv))} failed:\n{stdout.read()[-2000:]}{stderr.read()[-4000:]}")
            return Ran(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, stdout.read())

    def time(self, *argv: Word, cwd: Path | None = None, env: Mapping[str, Word] | None = None) -> Ran:
        """No side pays for what another left to be written."""
        os.sync()
        ran = self.run(*argv, cwd=cwd, env=env)
        if ran.wall > 20:
            print(f"{Path(argv[0]).name} took {ran.wall:.1f} s, and {ran.cpu:.1f} s of CPU", file=sys.stderr)
        return ran

    def stack_command(self, cache: Path, *arguments: Word) -> tuple[Word, ...]:
        return (self.stack_program, "--cache-dir", cache, *arguments)

    def stack(
        self, cache: Path, *arguments: Word, cwd: Path | None = None, env: Mapping[str, Word] | None = None
    ) -> Ran:
        ran = self.time(*self.stack_command(cache, *arguments), cwd=cwd, env=env)
        wait_for_removals(cache)
        return ran

    def pixi(self, cache: Path, workspace: Path, *arguments: Word) -> Ran:
        own: dict[str, Word] = {"PIXI_CACHE_DIR": cache, "PIXI_TLS_ROOT_CERTS": "native"}
        return self.time(self.pixi_program, *arguments, cwd=workspace, env={**network_variables(), **own})

    def conan(self, home: Path, *arguments: Word) -> Ran:
        return self.time(self.conan_program, *arguments, cwd=home, env={"CONAN_HOME": home})

    def conan_home(self) -> Path:
        """It knows the machine's compiler, and has no remote."""
        home = self.directory()
        self.conan(home, "profile", "detect")
        self.conan(home, "remote", "remove", "*")
        return home

    def commit(self, repository: Path, files: Mapping[str, str], tag: str | None = None) -> None:
        write(repository, files)
        git = ("git", "-C", repository, "-c", "user.name=bench", "-c", "user.email=")
        self.run(*git, "init", "--quiet", "--initial-branch=main")
        self.run(*git, "add", "--", *files)
        self.run(*git, "commit", "--quiet", "--message", "Change the source")
        if tag:
            self.run(*git, "tag", tag)

    def build_with_cmake(self, source: Path, *arguments: Word) -> Path:
        objects = self.directory()
        self.run("cmake", "-S", source, "-B", objects, *arguments)
        self.run("cmake", "--build", objects, "--parallel", str(cores()))
        return objects


@dataclass(frozen=True)
class Row:
    work: str
    ours: Sequence[float]
    peer: str
    theirs: Sequence[float]
    target: float | None

    def __str__(self) -> str:
        ratio = statistics.median(self.ours) / statistics.median(self.theirs)
        target = "" if self.target is None else f"≤ {self.target:g}"
        return f"| {self.work} | {spread(self.ours)} | {self.peer}: {spread(self.theirs)} | {ratio:.3g} | {target} |"


def wait_for_removals(cache: Path) -> None:
    """stack removes a large build directory after it has ended. That must not slow the next side, or count as cache."""
    deadline = time.monotonic() + 120
    while left := list(cache.glob("_pad*/build/discarded-*")):
        if time.monotonic() > deadline:
            sys.exit(f"{left[0]} was not removed")
        time.sleep(0.05)


def spread(seconds: Sequence[float]) -> str:
    median = statistics.median(seconds)
    scale, unit = (1000, "ms") if max(seconds) < 0.9995 else (1, "s")
    limits = f" ({min(seconds) * scale:.3g} to {max(seconds) * scale:.3g})" if len(seconds) > 1 else ""
    return f"{median * scale:.3g} {unit}{limits}"


def walls(runs: Sequence[Ran]) -> list[float]:
    return [ran.wall for ran in runs]


def cpus(runs: Sequence[Ran]) -> list[float]:
    return [ran.cpu for ran in runs]


def network_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in NETWORK_VARIABLES if name in os.environ}


def cores() -> int:
    return len(os.sched_getaffinity(0))


def write(directory: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def copy(source: Path, into: Path) -> Path:
    return shutil.copytree(source, into, symlinks=True, dirs_exist_ok=True)


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"a result is wrong: expected {wanted!r}, found {found!r}")
