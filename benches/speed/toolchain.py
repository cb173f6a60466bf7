"""The conda packages of a portable project's lock, and a pixi workspace with the same ones."""

import platform
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

PLATFORM = "linux-" + platform.machine().removeprefix("x86_")
PIXI_MANIFEST = """[workspace]
channels = ["conda-forge"]
platforms = ["{platform}"]

[system-requirements]
libc = "{glibc}"

[dependencies]
{dependencies}
"""


@dataclass(frozen=True)
class CondaFile:
    name: str
    version: str
    build: str

    @staticmethod
    def parse(path: str) -> "CondaFile":
        stem = path.rpartition("/")[2].removesuffix(".conda").removesuffix(".tar.bz2")
        return CondaFile(*stem.rsplit("-", 2))


class LockedToolchain:
    """What a project's `stack.lock` downloads on this machine: all its groups, or only those that are named."""

    def __init__(self, project: Path, only: Collection[str] | None = None) -> None:
        lock = tomllib.loads((project / "stack.lock").read_text())
        groups = lock["lanes"]["default"]["downloads"][PLATFORM]
        groups = groups if only is None else {name: groups[name] for name in only}
        paths = {path for group in groups.values() for path in group["files"]}
        self.group_count = len(groups)
        self.glibc: str = groups["gcc"]["glibc"]
        self.files = {CondaFile.parse(path) for path in paths}
        self.size: int = sum(lock["channels"]["conda-forge"][path]["size"] for path in paths)
        self.named: set[str] = {package for group in groups.values() for package in group["packages"]}

    def pixi_manifest(self, names: set[str]) -> str:
        """Two groups may have different files of one package. One environment cannot, so pixi chooses there."""
        lines = []
        for name in sorted(names):
            first, *others = (file for file in self.files if file.name == name)
            pin = '"*"' if others else f'{{ version = "=={first.version}", build = "{first.build}" }}'
            lines.append(f'"{name}" = {pin}')
        return PIXI_MANIFEST.format(platform=PLATFORM, glibc=self.glibc, dependencies="\n".join(lines))
