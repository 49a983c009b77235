"""A file with all that a run needs to go on from its last finished epoch."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf.backend.cluster import writes
from keras_textclf.data.learned import LearnedRows
from keras_textclf.errors import InputError
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.files import atomic
from keras_textclf.training.replicas import State, read, write
from keras_textclf.training.stopping import Stopping
from keras_textclf.training.supervisor import Kept, Supervisor


def learned_before(path: Path) -> LearnedRows | None:
    """What the model had learned when the run of this backup began, if there is such a run."""
    if not path.exists():
        return None
    with np.load(path) as saved:
        return LearnedRows.from_array(saved["learned"]) if "learned" in saved else None


class Backup(keras.callbacks.Callback):
    def __init__(self, path: Path, run: str, supervisor: Supervisor, learned: LearnedRows) -> None:
        """`run` is equal for runs with the same data and settings."""
        super().__init__()
        self.path, self.run, self.supervisor, self.learned = path, run, supervisor, learned

    def _variables(self) -> list[keras.Variable]:
        model = self.supervisor.model
        return [*model.variables, *model.optimizer.variables]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not writes():
            return
        supervisor, kept = self.supervisor, self.supervisor.kept
        lists = {f"copy{n}": state for n, state in enumerate(supervisor.replicas.states)}
        lists["model"] = read(self._variables())
        progress: dict[str, Any] = {"epoch": supervisor.epoch}
        if (validation := supervisor.validation) is not None:
            lists["lift"] = [validation.calibrator.lift]
            if validation.stopping is not None:
                progress["stopping"] = dataclasses.asdict(validation.stopping)
        if kept is not None:
            progress["kept"], lists["kept_lift"] = kept.epoch, [kept.lift]
            if kept.epoch < epoch:
                lists["kept_weights"] = kept.weights
            if (held := kept.held_out) is not None:
                lists["held_out"] = [held.logits, held.targets, held.weights]
                progress["distinct_share"] = held.distinct_share
        arrays: dict[str, Any] = {
            f"{name}/{number}": array
            for name, state in lists.items()
            for number, array in enumerate(state)
        }
        learned = self.learned.to_array()
        with atomic(self.path) as draft, draft.open("wb") as file:
            np.savez(file, run=self.run, progress=json.dumps(progress), learned=learned, **arrays)

    def restore(self) -> None:
        if not self.path.exists():
            return
        lists: dict[str, State] = {}
        with np.load(self.path) as saved:
            if saved["run"] != self.run:
                raise InputError(f"{self.path} is from other data or settings; it cannot resume.")
            progress = json.loads(str(saved["progress"]))
            for name in saved.files:
                lists.setdefault(name.partition("/")[0], []).append(saved[name])
        supervisor, model = self.supervisor, self.supervisor.model
        write(self._variables(), lists["model"])
        supervisor.epoch = progress["epoch"]
        supervisor.averaged = set(range(len(supervisor.batchers)))
        copies = range(len(supervisor.replicas.states))
        supervisor.replicas.states = [lists[f"copy{number}"] for number in copies]
        if (validation := supervisor.validation) is not None:
            (validation.calibrator.lift,) = lists["lift"]
            if validation.stopping is not None and "stopping" in progress:
                validation.stopping = Stopping(**progress["stopping"])
        if "kept" in progress:
            weights = lists.get("kept_weights") or model.get_weights()
            held = None
            if "held_out" in lists:
                logits, targets, row_weights = lists["held_out"]
                held = HeldOut(model.head, logits, targets, row_weights, progress["distinct_share"])
            supervisor.kept = Kept(progress["kept"], weights, lists["kept_lift"][0], held)
