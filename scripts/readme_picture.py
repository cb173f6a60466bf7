"""Runs commands in a terminal, and draws its last screen as SVG. Only the home directory is changed, to `~`."""

import contextlib
import html
import itertools
import os
import pty
import shlex
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

import pyte

COMMANDS = [
    "stack install zlib@1.3.1 hiredis@1.2.0",
    "stack install zlib@1.3.1 hiredis@1.2.0",
    "stack install hiredis@1.2.0 ~shared",
]
ROWS, COLUMNS = 50, 90
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 16
COLOURS = {"default": "#e6edf3", "green": "#56d364", "cyan": "#56d4dd", "brown": "#e3b341", "blue": "#79c0ff"}


def in_terminal(program: str, command: str, home: str, mirrors: str) -> bytes:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    variables = {"HOME": home, "PATH": "/usr/bin:/bin", "TERM": "xterm", "LANG": "C.UTF-8", "STACK_GIT_MIRROR": mirrors}
    words = shlex.split(command)
    child = subprocess.Popen(words, executable=program, cwd=home, env=variables, stdout=theirs, stderr=theirs)
    os.close(theirs)
    output = b""
    # A terminal whose other end has closed gives an error in place of the end of a file.
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 65536):
            output += chunk
    os.close(ours)
    if child.wait() != 0:
        sys.exit(f"`{command}` failed:\n{output.decode()}")
    return output.replace(home.encode(), b"~")


def drawn(screen: pyte.Screen) -> str:
    rows = screen.cursor.y
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">',
        '<rect width="100%" height="100%" rx="8" fill="#161b22"/>',
    ]
    for row in range(rows):
        cells = [screen.buffer[row][column] for column in range(len(screen.display[row].rstrip()))]
        spans = ""
        for (colour, bold), run in itertools.groupby(cells, lambda cell: (cell.fg, cell.bold)):
            text = html.escape("".join(cell.data for cell in run))
            spans += f'<tspan fill="{COLOURS[colour]}" font-weight="{"bold" if bold else "normal"}">{text}</tspan>'
        lines.append(f'<text x="{MARGIN}" y="{MARGIN + 14 + row * CELL_HEIGHT}" xml:space="preserve">{spans}</text>')
    return "\n".join([*lines, "</svg>\n"])


def main() -> None:
    program, mirrors, picture = sys.argv[1:]
    screen = pyte.Screen(COLUMNS, ROWS)
    terminal = pyte.ByteStream(screen)
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        for index, command in enumerate(COMMANDS):
            gap = "\r\n" if index else ""
            terminal.feed(f"{gap}\x1b[1;34m$\x1b[39m {command}\x1b[0m\r\n".encode())
            terminal.feed(in_terminal(program, command, home, mirrors))
    Path(picture).write_text(drawn(screen), encoding="utf-8")


if __name__ == "__main__":
    main()
