"""Whole commands: from a compressed CSV file to a saved model."""

import csv
import gzip
import os
import subprocess
import sys
import time

from tools.speed.running import Measure, Run, megabytes
from tools.speed.settings import CPP, OURS, SVM

_SCRIPT = "tools.speed.sides.linear"
#: Each side's command, less its two files, and the bare import of its backend. Ours imports and
#: leaves as quickly as the command does, so that none of that saving is credited to training.
_COMMANDS = {
    OURS: (
        "keras_textclf train {} --out {}",
        "import gc, keras_textclf.keras_import as k; k.import_keras(); gc.freeze()",
    ),
    SVM: (f"{_SCRIPT} svm {{}} {{}}", "import sklearn.feature_extraction.text, sklearn.svm"),
    CPP: (f"{_SCRIPT} cpp {{}} {{}}", "import fasttext"),
}


def _python(*arguments: str) -> tuple[float, float]:
    """A new process's seconds and peak megabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *arguments]).pid, 0)
    if status:
        raise RuntimeError(f"python {' '.join(arguments)} failed")
    return time.perf_counter() - start, megabytes(usage)


def time_command(run: Run) -> Measure:
    """`seconds` is a peer's whole script, and our command less the import of TensorFlow."""
    path = run.folder / "train.csv.gz"
    if run.rows:
        with gzip.open(path := run.scratch / path.name, "wt", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *zip(*run.train, strict=True)])
    command, bare_import = _COMMANDS[run.side]
    files = iter([path, run.scratch / "model.keras"])
    words = [str(next(files)) if word == "{}" else word for word in command.split()]
    import_seconds, import_mb = _python("-c", bare_import)
    whole, mb = _python("-m", *words)
    seconds = whole - import_seconds if run.side == OURS else whole
    return {"seconds": seconds, "whole": whole, "mb": mb - import_mb}
