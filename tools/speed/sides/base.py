"""What every side offers the benchmark, and how each is measured."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tools.speed.running import Measure, Meter, Run, seconds_of

Classifier = Callable[[list[str]], Sequence[str]]
_REPEATS, _SINGLE_TEXTS = 5, 100
#: Characters in a timed batch of texts, which takes the slower side some tenths of a second.
_BATCH_CHARACTERS = {"fasttext": 3_000_000, "bert": 25_000, "charcnn": 150_000, "textcnn": 800_000}


class Side:
    def __init__(self, run: Run) -> None:
        self.run = run

    def build(self) -> None:
        """Learn a vocabulary from the raw texts, and make a model that can `classify`."""
        raise NotImplementedError

    def fit(self, after_epoch: Callable[[], None]) -> None:
        """Train to the end. A side that cannot be built untrained has done so already."""

    def classify(self, texts: list[str]) -> Sequence[str]:
        raise NotImplementedError

    def quickest(self, requests: list[list[str]]) -> tuple[Classifier, str]:
        """The side's quickest way to answer these requests, and what it chose."""
        return self.classify, ""

    def save_weights(self, path: Path) -> None:
        raise NotImplementedError

    def load_weights(self, path: Path) -> None:
        raise NotImplementedError

    def accuracy(self) -> float:
        texts, labels = self.run.test
        return 100 * float(np.mean(np.asarray(self.classify(texts)) == np.asarray(labels)))

    @classmethod
    def time_training(cls, run: Run) -> Measure:
        """`curve` has the seconds and the test accuracy of each epoch and of the finished model.
        The epochs are scored afterwards, so that this adds to neither the time nor the memory."""
        run.train  # noqa: B018, reading the file is not timed
        meter, epochs = Meter(), []

        def after_epoch() -> None:
            epochs.append((meter.seconds, run.scratch / f"{len(epochs)}.npz"))
            with meter.paused():
                side.save_weights(epochs[-1][1])

        side = cls(run)
        side.build()
        side.fit(after_epoch)
        found = meter.read()
        found["accuracy"], curve = side.accuracy(), []
        for seconds, path in epochs:
            side.load_weights(path)
            curve.append((seconds, side.accuracy()))
        return found | {"curve": [*curve, (found["seconds"], found["accuracy"])]}

    @classmethod
    def time_prediction(cls, run: Run) -> Measure:
        """Seconds for each text, from raw text to its label. A network need not be trained."""
        side, texts = cls(run), run.train.texts
        side.build()
        totals = np.cumsum([len(text) for text in texts])
        many = texts[: np.searchsorted(totals, _BATCH_CHARACTERS.get(run.model, 300_000)) + 1]
        by_length = sorted(texts, key=len)
        step = max(len(texts) // _SINGLE_TEXTS, 1)
        single = [[text] for text in by_length[step // 2 :: step]]
        found = {}
        for work, requests in ("many", [many]), ("one", single):
            classify, choice = side.quickest(requests)
            _, *times = (answering(classify, requests) for _ in range(_REPEATS + 1))
            count = sum(map(len, requests))
            found[work] = {"seconds": [time / count for time in times], "choice": choice}
        return found


def answering(classify: Classifier, requests: list[list[str]]) -> float:
    return sum(seconds_of(classify, texts) for texts in requests)
