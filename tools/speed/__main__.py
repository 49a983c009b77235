"""Times keras_textclf against its peers, and prints Markdown tables."""

import argparse
import itertools
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tools.speed.bench import Bench
from tools.speed.data import Data
from tools.speed.groups import GROUPS, all_cases
from tools.speed.results import Case, Measure, Results, Row, describe_machine
from tools.speed.settings import OURS, SETS, SIZES
from tools.speed.tables import report

_NAMES = GROUPS, SIZES, SETS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.speed", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, nargs="?", help="the sets' folder; without it, print the saved results")
    add(
        "--only",
        nargs="+",
        default=[],
        choices=list(itertools.chain(*_NAMES)),
        metavar="NAME",
        help="groups ({}), models ({}) and sets ({})".format(*map(", ".join, _NAMES)),
    )
    add("--full", action="store_true", help="add finish, and the rest of export and backends")
    add("--scale", type=float, default=1.0, help="lengthen each timed stretch by this factor")
    add("--rows", type=int, help="cut every set to this many rows, to try the benchmark out")
    add("--results", type=Path, default=Path(__file__).parents[1] / "results" / "speed.json")
    options = parser.parse_args()
    options.cases = select(options.only, options.full) if options.data else []
    if options.data and not options.cases:
        parser.error("no case has all of those names")
    return options


def select(names: list[str], full: bool) -> list[Case]:
    """The cases that match one of the named groups, one of the models and one of the sets."""
    wanted = [set(names) & set(known) or set(known) for known in _NAMES]
    return [
        case
        for case in all_cases()
        if all(name in among for name, among in zip(case, wanted, strict=True))
        if full or GROUPS[case.group].usual(case) or (case.group == "finish" and "finish" in names)
    ]


def measure(bench: Bench, case: Case) -> list[Row]:
    """The case's rows, as far as it got."""
    rows = []
    try:
        for row in GROUPS[case.group].run(bench, case.model):
            rows.append(row)
    except Exception as error:
        rows.append(Row("", {OURS: Measure(note=f"the case failed: {error}")}))
    return rows


def run(options: argparse.Namespace, results: Results) -> None:
    about = f"{describe_machine()}; scale {options.scale:g}, {options.rows or 'all'} rows."
    log = options.results.with_suffix(".log")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("")
    for name, cases in itertools.groupby(options.cases, lambda case: case.set):
        data = Data.read(options.data / name, options.rows)
        with (
            tempfile.TemporaryDirectory() as scratch,
            closing(Bench(data, options.scale, Path(scratch), log)) as bench,
        ):
            for case in cases:
                start = time.perf_counter()
                rows = measure(bench, case)
                results.add(case, rows, about)
                notes = [m.note for row in rows for m in row.sides.values() if not m.seconds]
                print(*case, f"{time.perf_counter() - start:.0f} s", *notes, file=sys.stderr)


def main() -> None:
    options = parse()
    results = Results(options.results)
    if options.cases:
        run(options, results)
    print(report(results))


if __name__ == "__main__":
    main()
