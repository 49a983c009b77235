"""Times keras_textclf against its peers, and prints one Markdown table for each question.

Each side runs each case in a new process, with the same threads and the same allocator settings.
Finished runs are kept, so the same command goes on where it stopped, or only prints the tables.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tools.speed.groups import GROUPS, entry_point
from tools.speed.results import Case, Found, Results, describe_setting
from tools.speed.running import Measure, Run, in_new_process
from tools.speed.settings import OURS, TORCH
from tools.speed.tables import LEGEND


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.speed", description=__doc__)
    models = list(dict.fromkeys(model for group in GROUPS.values() for model in group.models))
    add = parser.add_argument
    add("data", type=Path, help="a folder with NAME/{train,test}.csv.gz for each set")
    add("--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    add("--models", nargs="+", choices=models, default=models, metavar="NAME", help="%(choices)s")
    add("--sets", nargs="+", metavar="NAME", help="single-label sets, in place of a group's own")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], help="by default 0, 1 and 2")
    add("--rows", type=int, help="cut every set to this many rows, to try the benchmark out")
    add("--backend", help="Keras's, in place of a group's own; keep its --results apart")
    add("--again", choices=["ours", "all"], help="repeat these sides' finished runs")
    add("--results", type=Path, default=Path(__file__).parents[1] / "results" / "speed.jsonl")
    options = parser.parse_args()
    cases = [case for name in options.groups for case in cases_of(name, options)]
    if not cases:
        parser.error("none of those groups has any of those models")
    for case in cases:
        if not (options.data / case.set / "train.csv.gz").exists():
            parser.error(f"{options.data} has no {case.set}/train.csv.gz")
    return options


def cases_of(name: str, options: argparse.Namespace) -> Iterator[Case]:
    group = GROUPS[name]
    for model in group.models:
        if model in options.models:
            yield from (Case(name, model, one) for one in options.sets or group.sets(model))


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        options.results.parent.mkdir(parents=True, exist_ok=True)
        self.options, self.results = options, Results(options.results)
        self.log, self.setting = options.results.with_suffix(".log"), describe_setting()

    def found(self, case: Case) -> Found:
        """The sides take turns, peers first, so that theirs is the wait for any download."""
        group, seeds = GROUPS[case.group], self.options.seeds
        found: Found = {side: [] for side in [*group.peers(case.model), OURS]}
        choice = {}
        if case.group == "networks":
            choice = self._measure(case, TORCH, "tune", 0, {})
        for seed in seeds if group.seeded else seeds[:1]:
            for side, measures in found.items():
                if side != OURS and "error" in choice:
                    measures.append(choice)
                else:
                    measures.append(self._measure(case, side, group.function, seed, choice))
        return found

    def _measure(self, case: Case, side: str, function: str, seed: int, choice: dict) -> Measure:
        options = self.options
        key = (*case, side, function, seed, options.rows)
        kept = self.results.runs.get(key)
        if kept and "error" not in kept and options.again not in ("all", side):
            return kept
        backend, start = options.backend or GROUPS[case.group].backend, time.perf_counter()
        run = Run(case.model, side, options.data / case.set, options.rows, seed, backend, choice)
        name, imports = entry_point(function, side, case.model)
        measure = in_new_process(name, run, imports, self.log) | {"setting": self.setting}
        self.results.add(key, measure)
        outcome = f"{measure['error']}; see {self.log}" if "error" in measure else ""
        took = f"{time.perf_counter() - start:.0f} s"
        print(*case, side, function, f"seed {seed}:", took, outcome, file=sys.stderr)
        return measure


def main() -> None:
    options, settings = parse(), set()
    bench = Bench(options)
    print(LEGEND)
    for name in options.groups:
        if cases := {case: bench.found(case) for case in cases_of(name, options)}:
            print("", "\n\n".join(GROUPS[name].tables(cases)), sep="\n", flush=True)
        runs = (run for found in cases.values() for side in found.values() for run in side)
        settings |= {run["setting"] for run in runs}
    print("", *sorted(settings), sep="\n")


if __name__ == "__main__":
    main()
