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
from tools.accuracy_runs import RESULTS_FOLDER, RUNS, Data

RESULTS = RESULTS_FOLDER / "accuracy.jsonl"
QUICK = ("mr", "trec", "ag_news", "banking77", "waimai_10k")
ELEVEN = (*QUICK, "sst2", "subj", "imdb", "clinc150", "tweeteval_emotion", "thucnews")
FROM_RANDOM = ("textcnn", "bilstm", "bilstm_attention", "rcnn", "adversarial_lstm", "transformer")
FOR_BERT = ("banking77", "sst2", "tweeteval_emotion")


@dataclass(frozen=True)
class Table:
    runs: tuple[str, ...]
    sets: tuple[str, ...]
    seeds: int = 1
    figure: str = "accuracy"


TABLES = {
    "linear": Table(("fasttext", "svm", "cpp_default", "cpp_tuned"), ELEVEN),
    "quick": Table(FROM_RANDOM, QUICK),
    "kim": Table(("textcnn",), ("mr", "subj", "trec"), seeds=3),
    "lifts": Table(("plain_lstm", "adversarial_lstm", "textcnn", "textcnn_word2vec"), ("mr",), 3),
    "charcnn": Table(("charcnn",), (*QUICK, "thucnews")),
    "elmo": Table(("bilstm_attention", "elmo_from_imdb"), ("mr", "sst2"), seeds=3),
    "chinese_elmo": Table(("bilstm_attention_on_2000", "elmo_on_2000"), ("thucnews",)),
    "bert": Table(("bert",), FOR_BERT),
    "chinese_bert": Table(("bert_on_part",), ("waimai_10k",)),
    "exports": Table(("savedmodel", "tflite", "tflite_int8"), ("banking77", "thucnews")),
    "auto": Table(("auto",), QUICK),
    "auto_pretrained": Table(("auto_pretrained",), FOR_BERT),
    "small": Table(("small", "auto_small", "few_shot_teacher", "few_shot_small"), ("banking77",)),
    "multi_label": Table(("fasttext", "textcnn", "auto"), ("goemotions",), figure="macro_f1"),
    "calibration": Table(("fasttext",), ("banking77", "ag_news", "thucnews"), figure="ece"),
}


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
    }
    row = {"run": run, "set": name, "seed": seed, "seconds": round(seconds, 1), **figures}
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("a") as file:
        print(json.dumps(row), file=file)


def markdown(table: Table) -> str:
    rows = finished()
    show: Callable[[float], str] = (
        "{:.3f}".format if table.figure == "ece" else lambda value: f"{100 * value:.1f}"
    )
    lines = [["", *table.sets, "Mean"], ["---"] * (len(table.sets) + 2)]
    for run in table.runs:
        cells = []
        for name in table.sets:
            found = [
                rows.get((run, name, seed), {}).get(table.figure) for seed in range(table.seeds)
            ]
            cells.append(None if None in found else statistics.mean(found))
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
        for key in [(r, name, s) for r in runs for name in sets for s in range(table.seeds)]:
            if not arguments.show and key not in finished():
                measure(arguments.data, *key)
        print(
            f"### {title}: {table.figure}, seeds: {table.seeds}\n\n{markdown(table)}\n", flush=True
        )


if __name__ == "__main__":
    main()
