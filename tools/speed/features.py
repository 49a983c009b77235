"""The work around training, on a tenth of a set and on all of it.

Each feature takes rows and a scratch folder, prepares, and returns the work to time.
"""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras_textclf as ktc
from tools.speed.data import Rows
from tools.speed.running import Measure, Meter, Run, seconds_of
from tools.speed.settings import NETWORKS

Work = Callable[[], object]


def onnx_export(rows: Rows, scratch: Path) -> Work:
    return partial(ktc.build_textcnn(*rows).export, scratch / "model.onnx")


def audit(rows: Rows, scratch: Path) -> Work:
    return partial(ktc.audit, *rows)


def suggest(rows: Rows, scratch: Path) -> Work:
    model = ktc.build_fasttext(rows.texts[:2000], rows.labels[:2000])
    model.fit(epochs=1, validation_split=0, verbose=0)
    return partial(model.suggest, rows.texts)


def shrink_encoder(rows: Rows, scratch: Path) -> Work:
    model = ktc.build_bert(*rows, preset=NETWORKS["bert"]["preset"], layers=1)
    return partial(ktc.shrink, model, "5MB", rows.texts[:100], format="onnx")


def read_label_studio(rows: Rows, scratch: Path) -> Work:
    def task(number: int, text: str, label: str) -> dict:
        answer = {"value": {"choices": [label]}, "from_name": "topic", "type": "choices"}
        return {"id": number, "data": {"text": text}, "annotations": [{"result": [answer]}]}

    tasks = list(map(task, range(len(rows.texts)), *rows))
    (path := scratch / "tasks.json").write_text(json.dumps(tasks))
    return partial(ktc.read_dataset, path)


def read_rasa(rows: Rows, scratch: Path) -> Work:
    examples = defaultdict(list)
    for text, label in zip(*rows, strict=True):
        examples[label].append(f"    - {text}\n")
    intents = (f"- intent: {name}\n  examples: |\n{''.join(e)}" for name, e in examples.items())
    (path := scratch / "nlu.yml").write_text("nlu:\n" + "".join(intents), "utf-8")
    return partial(ktc.read_dataset, path)


def read_frame(rows: Rows, scratch: Path) -> Work:
    import pandas as pd

    return partial(ktc.read_dataset, pd.DataFrame({"text": rows.texts, "label": rows.labels}))


def _tokenize(preset: str, rows: Rows, scratch: Path) -> Work:

    from keras_textclf.data.corpus import Corpus
    from keras_textclf.pretrained.repository import open_repository
    from keras_textclf.pretrained.tokenizer_files import read_tokenizer

    featurizer = read_tokenizer(open_repository(preset)).featurizer
    featurizers = {"pieces": dataclasses.replace(featurizer, max_length=512)}
    Corpus.of(featurizers, rows.texts[:10])  # It builds its index on first use.
    return partial(Corpus.of, featurizers, rows.texts)


#: Each feature, and the set that it is timed on.
FEATURES: dict[str, tuple[Callable[[Rows, Path], Work], str]] = {
    "onnx_export": (onnx_export, "ag_news"),
    "audit": (audit, "thucnews"),
    "suggest": (suggest, "thucnews"),
    "shrink_encoder": (shrink_encoder, "ag_news"),
    "read_label_studio": (read_label_studio, "thucnews"),
    "read_rasa": (read_rasa, "thucnews"),
    "read_frame": (read_frame, "thucnews"),
    "bpe_tokenizer": (partial(_tokenize, "FacebookAI/roberta-base"), "ag_news"),
    "unigram_tokenizer": (partial(_tokenize, "FacebookAI/xlm-roberta-base"), "ag_news"),
}


def time_feature(run: Run) -> Measure:
    """`first` includes what a process does once, such as imports, and the others do not."""
    prepare, large = FEATURES[run.model][0], run.train
    small = Rows(*(column[: len(column) // 10] for column in large))
    meter = Meter()
    first, again, ten_times = (seconds_of(prepare(x, run.scratch)) for x in (small, small, large))
    found = {"first": first, "small": again, "large": ten_times}
    return found | {"rows": len(small.texts), "mb": meter.read()["mb"]}
