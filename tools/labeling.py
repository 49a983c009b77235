"""What an audit, suggestions, a pile of unlabelled texts and abstention are worth, as Markdown.

`python -m tools.labeling DATA [audit scope suggest pile] [--pretrained NAME]`
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import roc_auc_score

import keras_textclf as ktc
from keras_textclf.labeling.auditing import audit_by
from keras_textclf.models import get_builder
from tools.accuracy_runs import Data, auto

SEEDS, FLIPPED, KEEP, ROUNDS = (0, 1, 2), 0.05, 0.95, 7
#: The budget of `auto_train` with no encoder.
SECONDS = 60


def read(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    data = ktc.read_dataset(folder / f"{split}.csv.gz")
    return np.array(data.texts, object), np.array(data.labels)


def few_of_each(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Flags for `count` random rows of each label."""
    random, chosen = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        chosen[random.permutation(np.flatnonzero(labels == label))[:count]] = True
    return chosen


def audit(folder: Path, seed: int) -> dict[str, float]:
    """The share of flipped rows among as many top rows."""
    (texts, labels), random = read(folder, "train"), np.random.default_rng(seed)
    names, codes = np.unique(labels, return_inverse=True)
    flipped = random.random(len(codes)) < FLIPPED
    codes[flipped] = (codes[flipped] + random.integers(1, len(names), flipped.sum())) % len(names)
    judge = ktc.build_fasttext(texts, names[codes], seed=seed)
    top = [suspect.row for suspect in audit_by(judge, texts.tolist())][: flipped.sum()]
    held, rows = judge.memory.held_out, judge.memory.held_rows.positions
    found = {"ours": flipped[top].sum() / flipped.sum()}
    for method in "self_confidence", "normalized_margin":
        quality = get_label_quality_scores(held.targets, held.probabilities, method=method)
        found[f"cleanlab {method}"] = flipped[rows[np.argsort(quality)[: flipped.sum()]]].mean()
    return found


def scope(folder: Path, name: str, seed: int, **options: str) -> dict[str, float]:
    """No out-of-scope row is trained on."""
    model = get_builder(name)(*read(folder, "train"), seed=seed, **options)
    model.fit(verbose=0)
    model.set_abstention(KEEP)
    own, other = read(folder, "test")[0], read(folder, "oos")[0][200:]  # The rest is not test.
    probabilities, scores = model.predict_with_scope([*own, *other])
    inside = np.arange(len(scores)) < len(own)
    return {
        "AUROC": roc_auc_score(inside, scores),
        "of the top probability": roc_auc_score(inside, probabilities.max(axis=1)),
        "kept": np.mean(scores[inside] >= model.scope_threshold),
        "out of scope refused": np.mean(scores[~inside] < model.scope_threshold),
    }


def suggest(folder: Path, seed: int) -> dict[str, float]:
    """Accuracy from 3 rows per label, and rounds of one more row per label."""
    (texts, labels), test = read(folder, "train"), read(folder, "test")

    def trained(chosen: np.ndarray) -> ktc.TextClassifier:
        model = ktc.build_fasttext(texts[chosen], labels[chosen], seed=seed)
        model.fit(verbose=0)
        return model

    suggested, step = few_of_each(labels, 3, seed), len(set(labels))
    drawn = suggested.copy()
    drawn[np.random.default_rng(seed).permutation(np.flatnonzero(~drawn))[: ROUNDS * step]] = True
    for _ in range(ROUNDS):
        rest = np.flatnonzero(~suggested)
        suggested[rest[trained(suggested).suggest(texts[rest], step)]] = True
    picks = {"suggested": suggested, "random": drawn}
    return {name: trained(chosen).assess(*test).accuracy for name, chosen in picks.items()}


def pile(folder: Path, seed: int, pretrained: bool = False) -> dict[str, float]:
    """Accuracy of `auto_train` on 10 rows per label, with the other rows' texts as the pile."""
    (texts, labels), test = read(folder, "train"), read(folder, "test")
    chosen = few_of_each(labels, 10, seed)
    few = Data(texts[chosen].tolist(), labels[chosen].tolist(), seed, folder)
    with_pile = partial(auto, unlabeled=texts[~chosen].tolist(), pretrained=pretrained)
    if pretrained:
        runs = {"with the pile": with_pile(), "at 1 MB": with_pile(max_size="1MB")}
    else:
        runs = {
            "with the pile": with_pile(time_budget=SECONDS),
            "without": auto(time_budget=SECONDS),
        }
    return {name: run(few).assess(*test).accuracy for name, run in runs.items()}


def cases(data: Path, pretrained: str | None) -> Iterator[tuple[str, partial]]:
    options = {"preset": pretrained} if pretrained else {}
    for name in "banking77", "ag_news", "thucnews":
        yield name, partial(audit, data / name)
    for name in ["bert"] if pretrained else ["fasttext", "textcnn"]:
        yield f"clinc150, {name}", partial(scope, data / "clinc150", name, **options)
    yield "banking77", partial(suggest, data / "banking77")
    for name in ["banking77"] + ([] if pretrained else ["mr", "trec", "ag_news", "waimai_10k"]):
        yield name, partial(pile, data / name, pretrained=bool(pretrained))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME/{train,test}.csv.gz")
    parser.add_argument("jobs", nargs="*", default=["audit", "scope", "suggest", "pile"])
    parser.add_argument("--pretrained", help="an encoder for scope; pile then picks its own")
    arguments = parser.parse_args()
    print(f"| Job | Case | Percent, the mean of {len(SEEDS)} seeds |\n|---|---|---|")
    for name, measure in cases(arguments.data, arguments.pretrained):
        if (job := measure.func.__name__) in arguments.jobs:
            runs = [measure(seed) for seed in SEEDS]
            means = (f"{key} {100 * np.mean([run[key] for run in runs]):.1f}" for key in runs[0])
            print(f"| {job} | {name} | {', '.join(means)} |", flush=True)


if __name__ == "__main__":
    main()
