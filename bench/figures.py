"""Measure quadnet's own figures: `./dev figures NAME` prints a table, and a, b and c draw too."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import tables
from bench.program import Run, median_run, print_header, print_row, run, seconds_and_megabytes

SOLVERS = ["auto", "cd", "pgd", "fista", "cbpg"]
RAW = "--products raw --scaling unit --relative"
LARGE = [
    ("gaussian", "fit --relative --l1 0.01 --l2 0.1"),
    ("promoters", "path --products raw --relative --l2 20 --points 10"),
    ("promoters", "path --l1-ratio 0.5"),
    ("biobank", "path --l1-ratio 0.5 --max-terms 1000"),
]


@dataclass(frozen=True)
class Setup:
    limit: float
    device: str
    #: Whether a and b run on a table of 100 features, and what the pictures' names then end in.
    suffix: str

    def run(self, name: str, command: str) -> Run | None:
        return median_run(table(name), f"{command} --device {self.device}", self.limit)

    def seconds(self, one: Run | None) -> float | str:
        return one.seconds if one else f"over {self.limit:g}"


def table(name: str) -> Path:
    file = tables.find(name)
    if file is None:
        raise SystemExit(f"{name} is a public table: put {name}.csv in the folder $QUADNET_TABLES")
    return file


def draw(name: str, x_label: str, panels: dict[str, dict[str, list[tuple[float, float]]]]) -> None:
    """One panel for each quantity, and one line for each solver. A line ends where runs were cut off."""
    import matplotlib.pyplot as plt

    figure, row = plt.subplots(
        1, len(panels), figsize=(5 * len(panels), 3.6), squeeze=False, layout="constrained"
    )
    for axes, (y_label, lines) in zip(row[0], panels.items(), strict=True):
        for label, points in lines.items():
            axes.loglog([x for x, _ in points], [y for _, y in points], "o-", label=label, markersize=4)
        axes.set(xlabel=x_label, ylabel=y_label)
    row[0][0].legend()
    figure.savefig(tables.ROOT / "docs" / f"experiment_{name}.png", dpi=80)


def series(setup: Setup, name: str, commands: dict[float, str]) -> dict[str, dict[float, Run]]:
    """Each solver's runs, from the easiest on, until one is cut off. Prints a row for each solver."""
    print_header("solver", *(f"{x:g}" for x in commands))
    runs: dict[str, dict[float, Run]] = {}
    for solver in SOLVERS:
        done = runs[solver] = {}
        for x, command in commands.items():
            if (one := setup.run(name, f"{command} --solver {solver}")) is None:
                break
            done[x] = one
        cells = [f"{one.seconds:.2g} s, {one.iterations}" for one in done.values()]
        print_row([solver, *cells, *[f"over {setup.limit:g} s"] * (len(commands) - len(cells))])
    return runs


def lines(
    runs: dict[str, dict[float, Run]], measure: Callable[[Run], float]
) -> dict[str, list[tuple[float, float]]]:
    return {solver: [(x, measure(one)) for x, one in done.items()] for solver, done in runs.items()}


def experiment_a(setup: Setup) -> None:
    """Time and passes against the depth of the penalty."""
    commands = {float(f): f"fit {RAW} --l1 {1 / f} --l2 0.1 --kkt 1e-3" for f in (2, 10, 50, 250, 1000)}
    runs = series(setup, "gaussian" + setup.suffix, commands)
    panels = {
        "seconds": lines(runs, lambda one: one.seconds),
        "passes": lines(runs, lambda one: one.iterations),
    }
    draw("a" + setup.suffix, "lambda_max / l1", panels)


def experiment_b(setup: Setup) -> None:
    """A warm-started path under a strong ridge, and whether the solvers select the same terms."""
    import matplotlib.pyplot as plt

    command = f"path {RAW} --l2 20 --points 10 --solver "
    runs = {solver: setup.run("promoters" + setup.suffix, command + solver) for solver in SOLVERS}

    def selected(one: Run) -> dict[tuple[int, ...], float]:
        """For each fit and term, about (|gradient| - l1) / l1, which is l2 |b| / l1."""
        x = tables.load(table("promoters" + setup.suffix))[:, 1:]
        square = (x**2).T @ x**2 / len(x) - (x.T @ x / len(x)) ** 2
        main = x.var(axis=0)
        return {
            (i, *term): abs(c)
            * (main if len(term) == 1 else square)[tuple(term)] ** 0.5
            * fit["l2"]
            / fit["l1"]
            for i, fit in enumerate(one.result["fits"])
            for *term, c in fit["main"] + fit["pairs"]
        }

    chosen = {solver: selected(one) for solver, one in runs.items() if one}
    print_header(
        "solver",
        "seconds",
        "passes",
        "terms over the path",
        "not shared with auto",
        "their largest l2 b / l1",
    )
    for solver, one in runs.items():
        if one is None:
            print_row([solver, setup.seconds(one), "", "", "", ""])
            continue
        own, first = chosen[solver], next(iter(chosen.values()))
        differing = [own.get(term) or first[term] for term in own.keys() ^ first.keys()]
        print_row(
            [solver, one.seconds, one.iterations, len(own), len(differing), float(max(differing, default=0))]
        )
    figure, axes = plt.subplots(figsize=(5, 2.4), layout="constrained")
    bars = axes.barh(SOLVERS, [one.seconds if one else setup.limit for one in runs.values()])
    axes.bar_label(bars, [f"{one.seconds:.2g}" if one else "cut off" for one in runs.values()])
    axes.set(xlabel="seconds", xmargin=0.2)
    figure.savefig(tables.ROOT / "docs" / f"experiment_b{setup.suffix}.png", dpi=80)


def experiment_c(setup: Setup) -> None:
    """Time against the tolerance, in both precisions."""
    panels = {}
    for precision in ("mixed", "double"):
        command = f"fit --relative --l1 0.02 --l2 0.01 --precision {precision} --tolerance "
        runs = series(setup, "medium", {10.0**-e: f"{command}1e-{e}" for e in (2, 4, 6, 8)})
        panels[f"seconds, {precision}, {setup.device}"] = lines(runs, lambda one: one.seconds)
    draw("c", "tolerance", panels)


def solvers(setup: Setup) -> None:
    """auto beside each single solver, which is cut off once it is far behind."""
    cases = [
        (name, "path")
        for name in ("medium", "tall", "wide", "diabetes", "crime", "nki70", "tecator", "eyedata")
    ]
    cases += [
        ("tecator", "path --min-ratio 1e-5"),
        ("riboflavin", "path --interactions none"),
        ("plain-tall", "path --interactions none"),
    ]
    cases += [("plain-wide", "path --interactions none"), ("spam", "path --family binomial"), LARGE[0]]
    print_header("table", "command", *SOLVERS, "auto / best")
    for name, command in cases:
        if tables.find(name) is None or (auto := setup.run(name, command)) is None:
            continue
        brief = Setup(round(2 * auto.seconds + 2), setup.device, "")
        others = [brief.run(name, f"{command} --solver {solver}") for solver in SOLVERS[1:]]
        best = min((one.seconds for one in others if one), default=0)
        print_row(
            [
                f"`{name}`",
                f"`{command}`",
                auto.seconds,
                *map(brief.seconds, others),
                auto.seconds / best if best else "",
            ]
        )


def tuning(setup: Setup) -> None:
    """The default searches beside a dense grid on the same folds."""
    grid = "cv --points 101 --min-ratio 1e-5 --max-terms 1000 --l2 1e-7,1e-6,1e-5,1e-4,1e-3,3e-3,0.01,0.03,0.1,0.3,1,3,10"
    print_header("table", "grid's mse", "`cv`'s", "`tune`'s", "`cv`, seconds", "`tune`, seconds")
    for name in ("diabetes", "crime", "nki70", "tecator", "eyedata", "riboflavin", "noise-free"):
        if tables.find(name) is None:
            continue
        options = " --interactions none" if name == "riboflavin" else ""
        runs = [
            run(table(name), command + options, setup.limit) for command in (grid, "cv", "tune --repeats 1")
        ]
        scores = [one.result["best"]["score"] if one else "cut off" for one in runs]
        print_row([f"`{name}`", *scores, *map(setup.seconds, runs[1:])])


def product_seconds(file: Path) -> float:
    x = np.ascontiguousarray(tables.load(file)[:, 1:], dtype=np.float32)
    times = []
    for _ in range(3 if x.shape[1] > 1000 else 9):
        start = time.perf_counter()
        x.T @ x
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def large(setup: Setup) -> None:
    """Tables that no peer can store, in units of NumPy's x.T @ x in float32; and how costs grow."""
    cases = [*LARGE, ("billion", "fit --relative --l1 0.8 --l2 0.1")]
    cases += [(name, "path --min-ratio 0.1") for name in ("medium", "medium-10n", "medium-10q")]
    print_header("table", "command", "seconds", "units", "peak MB")
    for name, command in cases:
        seconds, megabytes = seconds_and_megabytes(table(name), f"{command} --device {setup.device}")
        units = "" if name == "billion" else seconds / product_seconds(table(name))
        print_row([f"`{name}`", f"`{command}`", seconds, units, megabytes])


def gpu(setup: Setup) -> None:
    """The large cases on a GPU, and cross-validation beside the CPU."""
    cases = [
        *LARGE,
        ("gaussian", f"fit --solver cbpg {RAW} --l1 0.01 --l2 0.1"),
        ("promoters", "cv --min-ratio 0.1 --l2 0.01"),
    ]
    print_header("table", "command", "device", "seconds")
    for (name, command), device in [*((case, "cuda") for case in cases), (cases[-1], "cpu")]:
        print_row(
            [
                f"`{name}`",
                f"`{command}`",
                device,
                setup.seconds(Setup(setup.limit, device, "").run(name, command)),
            ]
        )


def main() -> None:
    figures = {
        "a": experiment_a,
        "b": experiment_b,
        "c": experiment_c,
        "solvers": solvers,
        "tuning": tuning,
        "large": large,
        "gpu": gpu,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=figures)
    parser.add_argument("--limit", type=float, default=60, help="cut a run off after so many seconds")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--small", action="store_true", help="run a or b on a table of 100 features")
    arguments = parser.parse_args()
    figures[arguments.name](Setup(arguments.limit, arguments.device, "-small" if arguments.small else ""))


if __name__ == "__main__":
    main()
