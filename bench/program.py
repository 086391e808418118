"""Runs the quadnet program, and prints Markdown tables."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.tables import ROOT

PROGRAM = os.environ.get("QUADNET", str(ROOT / "build" / "quadnet"))


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]

    @property
    def seconds(self) -> float:
        return float(self.result["seconds"])

    @property
    def iterations(self) -> int:
        return sum(fit["iterations"] for fit in self.result["fits"])


def arguments(table: Path, command: str, out: Path) -> list[str]:
    """`command` is the verb and its options."""
    verb, *options = shlex.split(command)
    return [PROGRAM, verb, str(table), *options, "--out", str(out)]


def run(table: Path, command: str, limit: float = 600, must_converge: bool = True) -> Run | None:
    """None if it was cut off after `limit` seconds, or killed for its memory."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result.json")
        try:
            done = subprocess.run(arguments(table, command, out), capture_output=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return None
        if done.returncode == -9:
            return None
        if done.returncode != 0 and (must_converge or done.returncode != 3):
            raise RuntimeError(f"quadnet {command} on {table.name}: {done.stderr.decode()}")
        return Run(json.loads(out.read_text(encoding="utf-8")))


def seconds_and_megabytes(table: Path, command: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result.json")
        launcher = [sys.executable, "-S", str(ROOT / "bench" / "peak.py")]
        kilobytes = subprocess.check_output(launcher + arguments(table, command, out))
        return Run(json.loads(out.read_text(encoding="utf-8"))).seconds, int(kilobytes) * 1024 / 1e6


def median_run(table: Path, command: str, limit: float = 600) -> Run | None:
    """The middle one of three runs, or the only one if it takes more than two seconds."""
    first = run(table, command, limit)
    if first is None or first.seconds > 2:
        return first
    runs = [first, *filter(None, (run(table, command, limit) for _ in range(2)))]
    return sorted(runs, key=lambda one: one.seconds)[len(runs) // 2]


def print_row(cells: Iterable[object]) -> None:
    texts = [f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(titles)
    print_row("---" for _ in titles)
