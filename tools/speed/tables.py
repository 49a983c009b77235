"""Results as Markdown: one table for each question, and whether each row meets its target."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean, mean, median
from typing import NamedTuple

from tools.speed.results import Case, Found
from tools.speed.running import Measure
from tools.speed.settings import MOST_BEHIND, MOST_GROWTH, MOST_SPREAD, OURS, training_target

LEGEND = (
    "Where a cell has two figures, ours comes first. A speed-up is the peer's time over ours: the "
    "geometric mean of the runs, ± half their range. MB is peak memory above the bare import of "
    "the side's backend."
)


class Line(NamedTuple):
    cells: list[str]
    #: The speed-up of each run. There is none if a side failed.
    ratios: Sequence[float] = ()
    #: Whether our accuracy ends too far below the peer's.
    behind: bool = False


def spread(ratios: Sequence[float]) -> float:
    return (max(ratios) - min(ratios)) / 2 / geometric_mean(ratios)


def judged(lines: Sequence[Line], target: float | None) -> list[str]:
    """The speed-up over all of these lines, and its verdict. One bad line spoils it."""
    if not all(line.ratios for line in lines):
        return ["", f"{target:g}x: failed" if target else ""]
    ratio = geometric_mean(geometric_mean(line.ratios) for line in lines)
    widest = max(spread(line.ratios) for line in lines)
    is_repeated = all(len(line.ratios) > 1 for line in lines)
    shown = f"{ratio:.2f}x ±{widest:.0%}" if is_repeated else f"{ratio:.2f}x"
    if widest > MOST_SPREAD:
        verdict = "too spread to say"
        if target and geometric_mean(max(line.ratios) for line in lines) < target:
            verdict = "missed"
    elif target is None:
        return [shown, ""]
    elif ratio < target:
        verdict = "missed"
    elif any(line.behind for line in lines):
        verdict = "missed: less accurate"
    else:
        verdict = "met" if is_repeated else "one run cannot say"
    return [shown, f"{target:g}x: {verdict}" if target else verdict]


def time_to_same_accuracy(ours: Measure, theirs: Measure) -> tuple[float, float]:
    """The seconds at which each first reaches the best accuracy of the side that peaks lower."""
    level = min(max(accuracy for _, accuracy in side["curve"]) for side in (ours, theirs))
    first, second = (
        next(seconds for seconds, accuracy in side["curve"] if accuracy >= level)
        for side in (ours, theirs)
    )
    return first, second


def _markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    head, *body = zip(*columns, strict=True)
    lines = [head, ["---"] * len(head), *body]
    cells = (" | ".join(cell.replace("|", "/") for cell in line) for line in lines)
    return "\n".join([f"### {title}\n", *(f"| {line} |" for line in cells)])


def _against_peers(
    title: str,
    header: list[str],
    cases: dict[Case, Found],
    line_of: Callable[[list[Measure], list[Measure]], Line],
    target_of: Callable[[str, str], float | None],
) -> str:
    """A row for each model, peer and set, then one for the mean over all the sets."""
    pairs: dict[tuple[str, str], dict[str, Line]] = defaultdict(dict)
    for case, found in cases.items():
        for peer in (side for side in found if side != OURS):
            errors = [f"{s}: {m['error']}" for s in (OURS, peer) for m in found[s] if "error" in m]
            failure = Line([*errors[:1], *[""] * (len(header) - 1)])
            pairs[case.model, peer][case.set] = (
                failure if errors else line_of(found[OURS], found[peer])
            )
    rows = []
    for (model, peer), lines in pairs.items():
        target = target_of(model, peer)
        rows += [[model, peer, name, *x.cells, *judged([x], target)] for name, x in lines.items()]
        if len(lines) > 1:
            whole = judged(list(lines.values()), target)
            rows.append([model, peer, "**mean**", *[""] * len(header), *whole])
    return _markdown(title, ["Model", "Peer", "Set", *header, "Speed-up", "Target"], rows)


def _both(name: str, ours: list[Measure], theirs: list[Measure], form: str) -> str:
    return " / ".join(format(mean(run[name] for run in side), form) for side in (ours, theirs))


def _ratios(ours: list[Measure], theirs: list[Measure]) -> list[float]:
    return [b["seconds"] / a["seconds"] for a, b in zip(ours, theirs, strict=True)]


def training(cases: dict[Case, Found]) -> Iterator[str]:
    def line(ours: list[Measure], theirs: list[Measure]) -> Line:
        times = list(map(time_to_same_accuracy, ours, theirs))
        lead = mean(a["accuracy"] - b["accuracy"] for a, b in zip(ours, theirs, strict=True))
        cells = [
            theirs[0].get("choice", ""),
            _both("accuracy", ours, theirs, ".1f"),
            _both("mb", ours, theirs, ",.0f"),
            f"{_both('seconds', ours, theirs, '.1f')}"
            f" ({geometric_mean(_ratios(ours, theirs)):.2f}x)",
            " / ".join(f"{mean(side):.1f}" for side in zip(*times, strict=True)),
        ]
        return Line(cells, [second / first for first, second in times], lead < -MOST_BEHIND)

    header = ["Peer's choice", "Accuracy, %", "MB", "To the end, s", "To the same accuracy, s"]
    yield _against_peers("From raw text to a trained model", header, cases, line, training_target)


def commands(cases: dict[Case, Found]) -> Iterator[str]:
    def line(ours: list[Measure], theirs: list[Measure]) -> Line:
        cells = [_both("mb", ours, theirs, ",.0f"), _both("whole", ours, theirs, ".1f")]
        return Line([*cells, f"{mean(run['seconds'] for run in ours):.1f}"], _ratios(ours, theirs))

    header = ["MB", "Whole command, s", "Ours less the import of TensorFlow, s"]
    yield _against_peers("From a CSV file to a saved model", header, cases, line, lambda *_: 1)


def first_epoch(cases: dict[Case, Found]) -> Iterator[str]:
    def line(ours: list[Measure], theirs: list[Measure]) -> Line:
        cells = [_both("mb", ours, theirs, ",.0f"), _both("seconds", ours, theirs, ".1f")]
        return Line(cells, _ratios(ours, theirs))

    title = "On JAX, from raw text to the end of the first epoch"
    yield _against_peers(title, ["MB", "Seconds"], cases, line, lambda *_: 1)


def prediction(cases: dict[Case, Found]) -> Iterator[str]:
    for work, title in ("many", "Classifying many texts"), ("one", "Classifying one text"):

        def line(ours: list[Measure], theirs: list[Measure], work: str = work) -> Line:
            times = ours[0][work]["seconds"], theirs[0][work]["seconds"]
            both = " / ".join(f"{1e6 * median(side):,.1f}" for side in times)
            return Line(
                [theirs[0][work]["choice"], both], [b / a for a, b in zip(*times, strict=True)]
            )

        yield _against_peers(title, ["Peer's choice", "µs a text"], cases, line, lambda *_: None)


def features(cases: dict[Case, Found]) -> Iterator[str]:
    def cells(run: Measure) -> list[str]:
        if "error" in run:
            return [run["error"], *[""] * 5, "failed"]
        growth = run["large"] / run["small"]
        times = [f"{run[name]:.2f}" for name in ("first", "small", "large")]
        verdict = "met" if growth <= MOST_GROWTH else "missed"
        return [f"{run['rows']:,}", *times, f"{run['mb']:,.0f}", f"{growth:.1f}x", verdict]

    header = ["Work", "Set", "Rows", "First call, s", "Again, s", "Ten times the rows, s", "MB"]
    rows = [[case.model, case.set, *cells(found[OURS][0])] for case, found in cases.items()]
    yield _markdown("Around training", [*header, "Growth", f"At most {MOST_GROWTH}x"], rows)
