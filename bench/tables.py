"""The tables that benchmarks run on, with the response in column 0.

A name is looked up first in the folder $QUADNET_TABLES, as NAME.npy or NAME.csv with a header.
Otherwise it must be one of the simulated tables here, which are cached in build/tables.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
ROOT = Path(__file__).resolve().parents[1]
Features = Callable[[np.random.Generator, int, int], Matrix]


def chain(correlation: float) -> Features:
    """Gaussian features, each correlated with its neighbour."""

    def draw(rng: np.random.Generator, rows: int, count: int) -> Matrix:
        x = np.asfortranarray(rng.normal(size=(rows, count)))
        x[:, 1:] *= (1 - correlation**2) ** 0.5
        for j in range(count - 1):
            x[:, j + 1] += correlation * x[:, j]
        return x

    return draw


def allele_counts(rng: np.random.Generator, rows: int, count: int) -> Matrix:
    """Two linked haplotypes, with minor allele frequencies from 7% to 50%."""
    thresholds = 1.5 * rng.random(count)
    counts = np.zeros((rows, count), order="F")
    for _ in range(2):
        counts += chain(0.8)(rng, rows, count) > thresholds
    return counts


def motif_scores(rng: np.random.Generator, rows: int, count: int) -> Matrix:
    """Scores close to 1 that share one global factor, and one more within each of 40 families."""
    shared = np.outer(rng.normal(size=rows), rng.uniform(-0.8, 0.8, count))
    families = rng.normal(scale=0.7, size=(rows, 40))[:, np.arange(count) % 40]
    scores: Matrix = 0.5 + 0.5 * np.tanh(
        1 + 0.175 * (shared + families + rng.normal(scale=0.6, size=(rows, count)))
    )
    return scores


@dataclass(frozen=True)
class Simulation:
    features: Features
    rows: int
    count: int
    main_effects: int
    products: int
    signal_to_noise: float

    def table(self, seed: int) -> Matrix:
        rng = np.random.default_rng(seed)
        x = self.features(rng, self.rows, self.count)
        mean, deviation = x.mean(axis=0), x.std(axis=0)
        terms = [[j] for j in rng.permutation(self.count)[: self.main_effects]]
        terms += rng.integers(self.count, size=(self.products, 2)).tolist()
        y = np.zeros(self.rows)
        for term in terms:
            y += rng.choice([-1, 1]) * ((x[:, term] - mean[term]) / deviation[term]).prod(axis=1)
        y += rng.normal(scale=y.std() / self.signal_to_noise**0.5, size=self.rows)
        return np.column_stack([y, x])


SIMULATIONS = {
    "gaussian": Simulation(chain(0), 15_000, 500, 5, 1252, 10),
    "promoters": Simulation(motif_scores, 19_393, 531, 30, 60, 1),
    "medium": Simulation(chain(0.5), 5000, 200, 20, 40, 10),
    "tall": Simulation(chain(0.7), 100_000, 40, 10, 30, 3),
    "wide": Simulation(allele_counts, 400, 600, 10, 10, 3),
    "biobank": Simulation(allele_counts, 10_000, 5000, 50, 100, 3),
    "billion": Simulation(allele_counts, 200, 46_400, 10, 10, 3),
    "noise-free": Simulation(chain(0.5), 300, 20, 5, 10, 1e6),
    "plain-wide": Simulation(chain(0.5), 500, 50_000, 25, 0, 3),
    "plain-tall": Simulation(chain(0.7), 50_000, 1000, 100, 0, 3),
}
SIMULATIONS["gaussian-small"] = replace(SIMULATIONS["gaussian"], rows=1500, count=100, products=50)
SIMULATIONS["promoters-small"] = replace(SIMULATIONS["promoters"], rows=2000, count=100)
SIMULATIONS["medium-10n"] = replace(SIMULATIONS["medium"], rows=50_000)
SIMULATIONS["medium-10q"] = replace(SIMULATIONS["medium"], count=635)


def find(name: str, seed: int = 0) -> Path | None:
    """The table's file, or None for a public table that is not there."""
    for folder in filter(None, os.environ.get("QUADNET_TABLES", "").split(os.pathsep)):
        for suffix in (".npy", ".csv"):
            if (file := Path(folder, name + suffix)).exists():
                return file.resolve()
    if name not in SIMULATIONS:
        return None
    file = ROOT / "build" / "tables" / f"{name}-{seed}.npy"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, SIMULATIONS[name].table(seed))
    return file


def load(file: Path) -> Matrix:
    table: Matrix = np.load(file) if file.suffix == ".npy" else np.loadtxt(file, delimiter=",", skiprows=1)
    return table
