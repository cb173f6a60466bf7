"""What stack says of the packages that it installed."""

import json
from pathlib import Path

from .measure import Bench, Ran, Word, expect


def install(bench: Bench, cache: Path, status: str, *arguments: Word, cwd: Path | None = None) -> Ran:
    """Fails unless every package ends with this status."""
    ran = bench.stack(cache, "install", "--json", *arguments, cwd=cwd)
    expect({package["status"] for package in json.loads(ran.stdout)["packages"]}, {status})
    return ran


def prefixes(ran: Ran) -> dict[str, Path]:
    return {package["name"]: Path(package["prefix"]) for package in json.loads(ran.stdout)["packages"]}


def acquainted_cache(bench: Bench, *arguments: Word) -> Path:
    """A cache with no prefix that knows the machine's compilers, as a Conan home does after `conan profile detect`."""
    cache = bench.directory()
    bench.stack(cache, "resolve", *arguments)
    return cache


def restore(bench: Bench, cache: Path, remote: Path, *arguments: Word) -> Ran:
    ran = install(bench, cache, "restored", "--cache-only", "--remote", remote, *arguments)
    bench.stack(cache, "cache", "verify")
    return ran


def recipe(repository: Path, keys: str) -> str:
    return f"{keys}\n[source]\ngit = '{repository}'\ntag = 'v{{{{ version }}}}'\nversions = ['1.0']\n"


def children(index: int, count: int) -> list[str]:
    """The packages lib0, lib1, … form a binary tree."""
    return [f"lib{child}" for child in (2 * index + 1, 2 * index + 2) if child < count]
