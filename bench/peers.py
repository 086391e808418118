"""Race quadnet against its peers on a 100-point path with l2 = l1, at equal accuracy.

Peers get the stored design for free. Each runs at its default tolerance and then at tighter ones,
until its worst KKT violation is under 1% of l1, and only that run counts. quadnet's answer is held
to the same test. glmnet 5 is conda-forge's r-glmnet: put its Rscript on the PATH or in $RSCRIPT.
"""

import argparse
import multiprocessing
import os
import shutil
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import tables
from bench.program import median_run, print_header, print_row
from bench.stored import PEERS, Design, Task

ACCURACY = 0.01
WITH_INTERACTIONS = ["medium", "tall", "wide", "crime", "nki70", "tecator", "eyedata"]
WITHOUT = ["plain-wide", "plain-tall", "riboflavin"]


def prepare(name: str, file: Path, mode: str) -> tuple[tables.Matrix, Design, Task]:
    table = tables.load(file)
    y = (table[:, 0] - table[:, 0].mean()) / table[:, 0].std()
    if mode == "binomial":
        y = (2 * y > np.random.default_rng(0).logistic(size=len(y))).astype(float)
    table[:, 0] = y
    design = Design.of(table[:, 1:], name not in WITHOUT)
    l1 = np.abs(design.z.T @ y).max() / len(y) * 0.01 ** np.linspace(0, 1, 100)
    return table, design, Task(design.z, y, l1, mode == "binomial")


def time_peer(peer: str, name: str, file: Path, mode: str) -> float:
    warnings.simplefilter("ignore")
    task = prepare(name, file, mode)[2]
    for decades in range(8):
        seconds, intercepts, b = PEERS[peer](task, 10.0**-decades)
        if b.shape[1] == len(task.l1) and task.worst_violation(intercepts, b) <= ACCURACY:
            return PEERS[peer](replace(task, folds=10), 10.0**-decades)[0] if mode == "cv" else seconds
    return float("inf")


def time_quadnet(name: str, file: Path, mode: str) -> float:
    table, design, task = prepare(name, file, mode)
    options = f"--l1-ratio 0.5 --tolerance {ACCURACY} --interactions {'none' if name in WITHOUT else 'all'}"
    with tempfile.TemporaryDirectory() as folder:
        np.save(copy := Path(folder, "table.npy"), table)
        path = median_run(copy, f"path {options} --family {'binomial' if task.binomial else 'gaussian'}")
        timed = median_run(copy, f"cv {options}") if mode == "cv" else path
    assert path is not None and timed is not None
    places = {term: t for t, term in enumerate(design.terms)}
    b = np.zeros((len(places), len(task.l1)))
    first_row = table[0, 1:] - path.result["centers"]
    intercepts = np.zeros(len(task.l1))
    for i, fit in enumerate(path.result["fits"]):
        eta = fit["intercept"]
        for *term, c in fit["main"] + fit["pairs"]:
            b[places[tuple(term)], i] = c * design.scales[places[tuple(term)]]
            eta += c * (table[0, 1 + term[0]] if len(term) == 1 else first_row[term].prod())
        intercepts[i] = eta - design.z[0] @ b[:, i]
    if task.worst_violation(intercepts, b) > 1.001 * ACCURACY:
        raise RuntimeError(f"quadnet's path on {name} is not accurate")
    return timed.seconds


def race(peer: str, name: str, file: Path, mode: str, limit: float) -> float | str:
    """In a process of its own, which can be cut off, and whose thread settings do not last."""
    if peer == "glmnet" and not shutil.which(os.environ.get("RSCRIPT", "Rscript")):
        return "no R"
    with multiprocessing.get_context("spawn").Pool(1, os.setpgrp) as pool:
        group = pool.apply(os.getpid)
        try:
            return pool.apply_async(time_peer, (peer, name, file, mode)).get(limit)
        except multiprocessing.TimeoutError:
            os.killpg(group, 9)  # with the R that it may have started
            return "cut off"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=WITH_INTERACTIONS + WITHOUT)
    parser.add_argument("--mode", choices=["path", "cv", "binomial"], default="path")
    parser.add_argument("--peers", type=lambda text: text.split(","), help="default: all that have the mode")
    parser.add_argument("--limit", type=float, default=60, help="seconds for all of a peer's runs on a table")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "2"
    peers = arguments.peers or (list(PEERS) if arguments.mode == "path" else ["glmnet", "adelie"])
    print_header("table", "quadnet", *peers, "times the fastest")
    for name in arguments.tables:
        file = tables.find(name, arguments.seed)
        if file is None:
            print_row([name, "not in $QUADNET_TABLES"])
            continue
        ours = time_quadnet(name, file, arguments.mode)
        theirs = [race(peer, name, file, arguments.mode, arguments.limit) for peer in peers]
        finished = [seconds for seconds in theirs if isinstance(seconds, float)]
        print_row([f"`{name}`", ours, *theirs, min(finished) / ours if finished else ""])


if __name__ == "__main__":
    main()
