"""Test accuracy on default settings, as Markdown: `python -m tools.accuracy DATA [TABLE ...]`.

Finished runs are kept in tools/results/accuracy.jsonl, so a pass can be stopped, resumed, or
shared between processes with `--only`. Delete a line there to run it again.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras_textclf as ktc
from tools.accuracy_runs import RESULTS_FOLDER, RUNS, Data, file_size

RESULTS = RESULTS_FOLDER / "accuracy.jsonl"
QUICK = ("mr", "trec", "ag_news", "banking77", "waimai_10k")
ELEVEN = (*QUICK, "sst2", "subj", "imdb", "clinc150", "tweeteval_emotion", "thucnews")
TEN = (
    *("fasttext", "textcnn", "charcnn", "bilstm", "bilstm_attention", "rcnn"),
    *("adversarial_lstm", "transformer", "elmo", "bert"),
)
FOR_BERT = ("banking77", "sst2", "tweeteval_emotion", "trec")
#: On these test sets of under 2,000 rows, a figure is the mean of three seeds, unless its run takes
#: minutes or has no seed.
SMALL_TESTS = ("mr", "trec", "waimai_10k", "sst2", "subj", "tweeteval_emotion")
ONE_SEED = ("bert", "auto", "svm", "cpp")


@dataclass(frozen=True)
class Table:
    runs: tuple[str, ...]
    sets: tuple[str, ...]
    figure: str = "accuracy"


TABLES = {
    "ten": Table((*TEN, "svm"), QUICK),
    "linear": Table(("fasttext", "svm", "cpp_default", "cpp_tuned"), ELEVEN),
    "lifts": Table(("plain_lstm", "adversarial_lstm", "textcnn", "textcnn_word2vec"), ("mr",)),
    "charcnn": Table(("charcnn",), ("thucnews",)),
    "elmo": Table(("bilstm_attention", "elmo"), ("mr", "sst2")),
    "chinese_elmo": Table(("bilstm_attention_on_2000", "elmo_on_2000"), ("thucnews",)),
    "sizes": Table(("bert", "auto_8MB", "auto_1MB", "svm"), FOR_BERT),
    "chinese_5000": Table(("auto_on_5000", "svm_on_5000"), ("thucnews",)),
    "chinese": Table(("auto_pretrained",), ("waimai_10k",)),
    "auto": Table(("auto",), QUICK),
    "multi_label": Table(("fasttext", "textcnn"), ("goemotions",), figure="macro_f1"),
    "calibration": Table(("fasttext",), ("banking77", "ag_news", "thucnews"), figure="ece"),
}


def seeds_of(run: str, name: str) -> range:
    is_slow = run.startswith(ONE_SEED) or (run == "elmo" and name not in TABLES["elmo"].sets)
    return range(3 if name in SMALL_TESTS and not is_slow else 1)


def finished() -> dict[tuple[str, str, int], dict[str, Any]]:
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    return {(row["run"], row["set"], row["seed"]): row for row in map(json.loads, lines)}


def measure(folder: Path, run: str, name: str, seed: int) -> None:
    def read(split: str) -> Any:
        separator = "|" if name == "goemotions" else None
        return ktc.read_dataset(folder / name / f"{split}.csv.gz", label_separator=separator)

    train, test = read("train"), read("test")
    start = time.perf_counter()
    model = RUNS[run](Data(train.texts, train.labels, seed, folder))
    seconds = time.perf_counter() - start
    result = model.assess(test.texts, test.labels)
    figures = {
        "accuracy": result.accuracy,
        "macro_f1": result.macro_f1,
        "ece": result.calibration_error,
        "bytes": file_size(model),
    }
    row = {"run": run, "set": name, "seed": seed, "seconds": round(seconds, 1), **figures}
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("a") as file:
        print(json.dumps(row), file=file)


def mean_of(run: str, name: str, figure: str) -> float | None:
    rows = finished()
    found = [rows.get((run, name, seed), {}).get(figure) for seed in seeds_of(run, name)]
    return None if None in found else statistics.mean(found)


def markdown(table: Table) -> str:
    show: Callable[[float], str] = (
        "{:.3f}".format if table.figure == "ece" else lambda value: f"{100 * value:.1f}"
    )
    lines = [["", *table.sets, "Mean"], ["---"] * (len(table.sets) + 2)]
    for run in table.runs:
        cells = [mean_of(run, name, table.figure) for name in table.sets]
        cells.append(None if None in cells else statistics.mean(cells))
        lines.append([run, *("not run" if cell is None else show(cell) for cell in cells)])
    return "\n".join(
        f"| {' | '.join(line[: -1 if len(table.sets) == 1 else None])} |" for line in lines
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME/{train,test}.csv.gz")
    parser.add_argument("tables", nargs="*", help=f"from: {', '.join(TABLES)} (default: all)")
    parser.add_argument("--only", nargs="*", default=[], help="run only these runs or sets")
    parser.add_argument("--show", action="store_true", help="print what is finished; run nothing")
    arguments = parser.parse_args()
    for title in arguments.tables or TABLES:
        table = TABLES[title]
        runs, sets = (
            [x for x in xs if x in arguments.only] or xs for xs in (table.runs, table.sets)
        )
        for key in [(r, name, s) for r in runs for name in sets for s in seeds_of(r, name)]:
            if not arguments.show and key not in finished():
                measure(arguments.data, *key)
        print(f"### {title}: {table.figure}\n\n{markdown(table)}\n", flush=True)


if __name__ == "__main__":
    main()
