#!/usr/bin/env python3
"""Draw what a quadnet result holds: the path, the scores, the climb and the interactions."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import LogLocator

Result = dict[str, Any]
Term = tuple[int, ...]


def terms_of(fit: Result) -> dict[Term, float]:
    model = fit.get("debiased", fit)
    return {tuple(term[:-1]): term[-1] for term in model["main"] + model["pairs"]}


def per_deviation(result: Result, fit: Result) -> dict[Term, float]:
    """Coefficients of standardized features, which can be compared whatever the units."""
    deviations = result.get("deviations") or [1.0] * len(result["features"])
    effects = terms_of(fit)
    for term in effects:
        for feature in term:
            effects[term] *= deviations[feature]
    return effects


def largest(effects: dict[Term, float], count: int) -> list[Term]:
    return sorted(effects, key=lambda term: -abs(effects[term]))[:count]


def name_of(result: Result, term: Term) -> str:
    names = ["".join(c if c.isprintable() else "?" for c in result["features"][j]) for j in term]
    return f"{names[0]}^2" if len(set(term)) < len(term) else ":".join(names)


def penalty_axis(set_scale: Callable[..., None], values: list[float]) -> None:
    """Logarithmic, with room for 0 where it occurs."""
    positive = [value for value in values if value > 0]
    if len(positive) == len(values):
        set_scale("log")
    elif positive:
        set_scale("symlog", linthresh=min(positive))


def legend_below(axes: Axes, *entries: list[Any]) -> None:
    axes.legend(*entries, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3)


def draw_path(axes: Axes, result: Result) -> None:
    fits = sorted(result["fits"], key=lambda fit: -fit["l1"])
    l1 = [fit["l1"] for fit in fits]
    effects = [per_deviation(result, fit) for fit in fits]
    ranked = largest(effects[-1], 200)
    lines = []
    for rank, term in enumerate(ranked):
        style: Result = {"zorder": 3} if rank < 10 else {"color": "0.8", "linewidth": 0.7}
        lines += axes.plot(l1, [effect.get(term, 0) for effect in effects], **style)
    legend_below(axes, lines[:10], [name_of(result, term) for term in ranked[:10]])
    penalty_axis(axes.set_xscale, l1)
    axes.invert_xaxis()
    axes.set(title="Coefficient path", xlabel="l1", ylabel="coefficient per standard deviation")


def draw_terms(axes: Axes, result: Result) -> None:
    effects = per_deviation(result, result["fits"][-1])
    shown = largest(effects, 15)[::-1]
    values = [effects[term] for term in shown]
    axes.barh(range(len(shown)), values, color=["tab:red" if v > 0 else "tab:blue" for v in values])
    axes.set_yticks(range(len(shown)), [name_of(result, term) for term in shown])
    axes.set(title=f"The largest of {len(effects)} terms", xlabel="coefficient per standard deviation")


def finite_scores(result: Result) -> list[Result]:
    return [point for point in result["scores"] if point["score"] is not None]


def draw_scores(axes: Axes, result: Result) -> None:
    # A new path starts wherever l1 stops falling.
    paths: list[list[Result]] = []
    for point in finite_scores(result):
        if not paths or point["l1"] >= paths[-1][-1]["l1"]:
            paths.append([])
        paths[-1].append(point)
    for path in paths:
        l1, score = ([point[key] for point in path] for key in ("l1", "score"))
        errors = [point["error"] or 0 for point in path] if result["best"] in path else None
        label = f"l2 = {path[0]['l2']:.2g}" if path[0]["l2"] == path[-1]["l2"] else "l2 follows l1"
        axes.errorbar(l1, score, errors, label=label, elinewidth=0.6)
    for key, label, marker in (("best", "best", "*"), ("one_se", "one standard error", "o")):
        axes.plot(result[key]["l1"], result[key]["score"], "k" + marker, markersize=9, label=label, zorder=5)
    penalty_axis(axes.set_xscale, [point["l1"] for point in result["scores"]])
    axes.invert_xaxis()
    axes.legend(fontsize="small")
    axes.set(title="Cross-validation", xlabel="l1", ylabel=f"held-out {result.get('score', 'score')}")


def draw_climb(axes: Axes, result: Result) -> None:
    l1, l2, score = ([point[key] for point in finite_scores(result)] for key in ("l1", "l2", "score"))
    plt.colorbar(axes.scatter(l1, l2, c=score, s=70), label=f"held-out {result.get('score', 'score')}")
    trace = [[point[key] for point in result["trace"]] for key in ("l1", "l2")]
    if len(result["trace"]) > 1:
        axes.plot(*trace, "r.-", label="candidates")
    axes.plot(trace[0][-1], trace[1][-1], "r*", markersize=16, label="best")
    penalty_axis(axes.set_xscale, l1)
    penalty_axis(axes.set_yscale, l2)
    legend_below(axes)
    axes.set(title="Hill climb", xlabel="l1", ylabel="l2")


def draw_map(axes: Axes, result: Result) -> None:
    """The products among the features that take part in the largest ones."""
    effects = per_deviation(result, result["fits"][-1])
    pairs: dict[Term, float] = {term: c for term, c in effects.items() if len(term) == 2}
    chosen: set[int] = set()
    for term in largest(pairs, len(pairs)):
        if len(chosen | set(term)) <= 25:
            chosen |= set(term)
    features = sorted(chosen)
    grid = [[pairs.get((min(j, k), max(j, k)), float("nan")) for k in features] for j in features]
    plt.colorbar(
        axes.imshow(grid, cmap="coolwarm", norm=CenteredNorm()), label="coefficient per standard deviation"
    )
    names = [name_of(result, (j,)) for j in features]
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize="small")
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set_title(f"The strongest of {len(pairs)} interactions")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path, help="a file saved with quadnet --out")
    parser.add_argument("--out", type=Path, help="the picture (default: the result's name, as .png)")
    arguments = parser.parse_args()
    out = arguments.out or arguments.result.with_suffix(".png")
    try:
        result = json.loads(arguments.result.read_text(encoding="utf-8"))
        panels = [draw_path if len(result["fits"]) > 1 else draw_terms]
        if "scores" in result:
            panels.insert(0, draw_climb if "trace" in result else draw_scores)
        if result["fits"][-1]["pairs"]:
            panels.append(draw_map)
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"{arguments.result} is not a quadnet result that can be read: {error}")
    plt.rcParams["text.parse_math"] = False  # a $ in a name is text
    plt.rcParams["axes.formatter.use_mathtext"] = False
    figure, row = plt.subplots(
        1, len(panels), figsize=(5.4 * len(panels), 4.6), squeeze=False, layout="constrained"
    )
    for draw, axes in zip(panels, row[0], strict=True):
        draw(axes, result)
        for axis, scale in ((axes.xaxis, axes.get_xscale()), (axes.yaxis, axes.get_yscale())):
            if scale != "linear":
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
            low, high = sorted(axis.get_view_interval())
            if scale == "log" and high < 100 * low:  # too few powers of ten to read it by
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else range(1, 10)))
    try:
        figure.savefig(out, dpi=100)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {out}: {error}")
    print(out)


if __name__ == "__main__":
    main()
