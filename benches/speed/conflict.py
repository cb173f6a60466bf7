"""The cost of naming a conflict in a large graph."""

import json
import os
import subprocess
from collections.abc import Iterator

from .measure import Bench, Word, expect


def rows(bench: Bench) -> Iterator[object]:
    """Each version of each package needs at least the same version of the next, and the last must have the oldest."""
    recipes, versions = bench.directory(), [f"{number}.0" for number in range(1, 31)]
    for index in range(100):
        rules = "".join(f"[[when]]\nif = '@{each}'\ndepends = ['u{index - 1}@{each}:']\n" for each in versions if index)
        source = f"[source]\ngit = '{recipes}'\nversions = {json.dumps(versions)}\n"
        (recipes / f"u{index}.toml").write_text(f"build = 'make'\n{source}{rules}")
    argv: list[Word] = [bench.stack_program, "resolve", "--recipes", recipes, "u99@2:", "^u0@1.0"]
    child = subprocess.Popen(argv, cwd=bench.work, env=bench.environment(), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    expect(os.waitstatus_to_exitcode(status), 3)
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    yield (
        f"| Naming a conflict among 100 packages with 30 versions in lock step | {cpu:.2f} s of CPU, {megabytes:.0f} MB "
        f"| | | < 1 s and 100 MB |"
    )
