"""Results as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean

from tools.speed.groups import GROUPS, all_cases
from tools.speed.results import Case, Measure, Results, Row
from tools.speed.settings import MOST_BEHIND, MOST_GROWTH, OURS, target

Cells = Sequence[str]
_LEGEND = (
    "Times are medians, ± half the range of the repeats; one without ± was taken once. "
    "MB is the peak resident memory of the side's process. A ratio is the second time "
    "over the first."
)


def report(results: Results) -> str:
    rows = [(case, row) for case in all_cases() for row in results.cases.get(case, [])]
    rows.sort(key=lambda pair: list(GROUPS[pair[0].group].models).index(pair[0].model))
    header = ["Group", "Model", "Work", "Peer", "Sets", "Ratio", "Target", "Met", "Accuracy"]
    parts = [*results.runs, _LEGEND]
    parts.append(_table("Geometric means and targets", header, _summary(rows, results)))
    for name, group in GROUPS.items():
        lines = [line for case, row in rows if case.group == name for line in _lines(case, row)]
        first, other = ("Base", "Input") if name == "growth" else ("Ours", "Peer")
        header = ["Model", "Set", "Work", "Sample", first, "MB", other, "Time", "MB", "Ratio"]
        parts.append(_table(group.title, header, lines))
    return "\n\n".join(filter(None, parts))


def _table(title: str, header: Cells, lines: Iterable[Cells]) -> str:
    """Without the columns that are empty; with no lines, nothing."""
    columns = [column for column in zip(header, *lines, strict=False) if any(column[1:])]
    if not columns:
        return ""
    head, *body = zip(*columns, strict=True)
    cells = (
        [cell.replace("|", "/") for cell in line] for line in [head, ["---"] * len(head), *body]
    )
    return "\n".join([f"### {title}\n", *(f"| {' | '.join(line)} |" for line in cells)])


def _lines(case: Case, row: Row) -> Iterator[Cells]:
    (_, ours), *others = row.sides.items()
    for peer, theirs in others or [("", Measure())]:
        ratio = _ratio(ours, theirs)
        start = case.model, case.set, row.work, row.sample
        yield [*start, *_cells(ours), peer, *_cells(theirs), f"{ratio:.2f}" if ratio else ""]


def _ratio(ours: Measure, theirs: Measure) -> float | None:
    return theirs.median / ours.median if ours.seconds and theirs.seconds else None


def _cells(measure: Measure) -> Cells:
    if not measure.seconds:
        return measure.note, ""
    seconds = measure.median
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    text = f"{float(f'{seconds / size:.3g}'):g} {unit}"
    if len(measure.seconds) > 1:
        text += f" ±{(max(measure.seconds) - min(measure.seconds)) / 2 / seconds:.0%}"
    accuracy = "" if measure.accuracy is None else f"accuracy {measure.accuracy:.1f}%"
    return ", ".join(filter(None, [text, accuracy, measure.note])), f"{measure.peak_mb:,.0f}"


def _summary(rows: list[tuple[Case, Row]], results: Results) -> Iterator[Cells]:
    ratios: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for case, row in rows:
        (_, ours), *others = row.sides.items()
        # fastText's target is for the sets on which start-up is not most of the time.
        if row.judged and (case.group, case.set) != ("linear", "mr"):
            for peer, theirs in others:
                if ratio := _ratio(ours, theirs):
                    ratios[case.group, case.model, row.work, peer][case.set] = ratio
    for key in sorted(ratios, key=lambda key: list(GROUPS).index(key[0])):
        (group, model, _, peer), sets = key, ratios[key]
        mean, lead = geometric_mean(sets.values()), _lead(results, model, peer, sets)
        start = [*key, ", ".join(sets), f"{mean:.2f}"]
        if group == "growth":
            yield [*start, f"at most {MOST_GROWTH}", "yes" if mean <= MOST_GROWTH else "no", ""]
        elif least := target(group, model, peer):
            behind = lead is not None and lead < -MOST_BEHIND
            met = "no" if mean < least else "no: less accurate" if behind else "yes"
            yield [*start, f"{least:g}", met, "unmeasured" if lead is None else f"{lead:+.1f}"]


def _lead(results: Results, model: str, peer: str, sets: Iterable[str]) -> float | None:
    """Our accuracy less the peer's, in points, on the set where that is least."""
    cases = [Case("finish", model, "mr"), *(Case("linear", model, name) for name in sets)]
    pairs = [
        (row.sides[OURS].accuracy, row.sides[peer].accuracy)
        for case in cases
        for row in results.cases.get(case, [])
        if peer in row.sides
    ]
    return min((pair[0] - pair[1] for pair in pairs if None not in pair), default=None)
