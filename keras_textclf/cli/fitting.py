"""One `fit` for `textclf train`, which survives Ctrl-C and can go on after a crash."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from keras_textclf.cli.console import progress, say
from keras_textclf.cli.outputs import save_model
from keras_textclf.keras_import import import_keras

if TYPE_CHECKING:
    from keras_textclf.classifier import TextClassifier


def fit_safely(
    fit: Callable[..., object],
    out: Path,
    resume: bool | None,
    log_dir: str | None,
    stops_early: bool,
) -> "TextClassifier":
    """Call `fit` with a backup file and callbacks, and return the model that it trained."""
    keras = import_keras()
    from keras_textclf.cli.training_progress import TrainingProgress

    backup = out.with_name(f"{out.name}.resume")
    if not resume:
        backup.unlink(missing_ok=True)
    elif backup.exists():
        say(f"Resuming from {backup}.")
    else:
        say(f"There is no {backup} to resume from, so training starts afresh.")
    # The callback learns which model is being trained, even where `fit` itself builds it.
    history = keras.callbacks.History()
    boards = [keras.callbacks.TensorBoard(log_dir)] if log_dir else []
    try:
        with progress():
            fit(backup=backup, callbacks=[history, TrainingProgress(stops_early), *boards])
    except KeyboardInterrupt:
        if not getattr(history, "epoch", None):
            raise KeyboardInterrupt(f"No epoch had finished, so {out} was not written.") from None
        save_model(history.model, out)
        more = " To go on, add --resume to the same command." if backup.exists() else ""
        raise KeyboardInterrupt(f"The best model so far is in {out}.{more}") from None
    return history.model
