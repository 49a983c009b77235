"""What `fit` does around Keras's own loop: split, stop, keep the best, calibrate, refit."""

import dataclasses
import hashlib
import itertools
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.data.splits import default_share, hold_out
from keras_textclf.errors import InputError
from keras_textclf.evaluation.checks import check_count
from keras_textclf.files import PathLike
from keras_textclf.layers.lookup import Frozen
from keras_textclf.training.dataset import Batcher, Labeled
from keras_textclf.training.optimizer import RowSparseAdam
from keras_textclf.training.scoring import Scored
from keras_textclf.training.step import FROZEN, layers_of, track
from keras_textclf.training.supervisor import DEFAULT_MONITOR, Backup, Supervisor

#: From this many tokens on, another epoch must earn the recipe's whole `least_gain`.
_MANY_TOKENS = 3_000_000
_SPREAD_ROWS = 256
#: Small data sets get smaller batches, more epochs and more patience, to reach these step counts.
_STEPS_PER_EPOCH, _STEPS_OF_PATIENCE, _STEPS_OF_DECAY = 24, 48, 120


@dataclass
class Fit:
    """One call of `fit`. The fields are its arguments."""

    model: Any
    batch_size: int | None
    epochs: int | None
    verbose: Any
    callbacks: list[keras.callbacks.Callback]
    validation_split: float | np.ndarray | None
    validation_data: Any
    shuffle: bool
    class_weight: Any
    sample_weight: Any
    initial_epoch: int
    steps_per_epoch: int | None
    validation_freq: int
    monitor: str | None
    refit: bool | None
    backup: PathLike | None

    def run(self, x: Any, y: Any) -> keras.callbacks.History:
        model = self.model
        for name in "batch_size", "epochs", "steps_per_epoch", "validation_freq":
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        data = Labeled.read(model, x, y, self.sample_weight)
        share_cut = data.corpus.share_cut()
        train, validation = self._split(self._precomputed(data))
        by_hand = self.sample_weight is not None and self.class_weight is None
        train = train.weighted({} if by_hand else self.class_weight)
        size = min(model.recipe.batch_size, max(len(train.rows) // _STEPS_PER_EPOCH, 8))
        batcher = Batcher(model, train, min(self.batch_size or size, len(train.rows)), self.shuffle)
        steps = self.steps_per_epoch or batcher.steps
        epochs, patience = self._duration(steps, validation is not None)
        monitor = self.monitor or DEFAULT_MONITOR
        self._say(
            f"Training on {len(train.rows):,} rows, validating on "
            f"{len(validation.rows) if validation else 0:,}; {share_cut:.1%} of the texts are cut "
            f"at max_length={model.max_length}."
            + (f" Keeping the epoch with the best {monitor}." if patience else "")
        )
        if (coverage := model.parts.embedding_coverage) is not None:
            self._say(f"Pretrained vectors cover {coverage:.1%} of the tokens.")
        least_gain = model.recipe.least_gain * min(data.corpus.lengths.sum() / _MANY_TOKENS, 1) ** 2
        supervisor = Supervisor(validation, monitor, patience, least_gain, self.validation_freq)
        self._prepare(supervisor, batcher, steps, epochs)
        try:
            history = _loop(
                model,
                batcher,
                supervisor.epochs,
                epochs=epochs,
                steps_per_epoch=steps,
                callbacks=[supervisor, *self.callbacks],
                verbose=self.verbose,
            )
        except KeyboardInterrupt:
            self._settle(supervisor, train)
            raise
        lift = self._settle(supervisor, train)
        kept = supervisor.best.epoch + 1 or supervisor.epochs
        if validation is not None and self.validation_data is None:
            model.parts.refit = partial(refit, model, batcher, validation.rows, kept, lift)
            if self._refits():
                self._say("Refitting on all rows.")
                model.refit()
        if supervisor.backup is not None:
            supervisor.backup.path.unlink(missing_ok=True)
        history.params.update(share_cut=share_cut, monitor=monitor, kept_epoch=kept)
        return history

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def _precomputed(self, data: Labeled) -> Labeled:
        """With the output of a frozen encoder in place of the ids, if the model has one."""
        frozen = layers_of(self.model, Frozen)
        trainable = len(self.model.trainable_weights)
        if not frozen or len(self.model.tail().trainable_weights) < trainable:
            return data
        features = data.corpus.features(self.model.runner(FROZEN), FROZEN)
        return dataclasses.replace(data, corpus=features)

    def _split(self, data: Labeled) -> tuple[Labeled, Labeled | None]:
        if (given := self.validation_data) is not None:
            parts = given if isinstance(given, tuple) or _is_pair_of_columns(given) else (given,)
            texts, labels, weights = keras.utils.unpack_x_y_sample_weight(tuple(parts))
            return data, self._precomputed(Labeled.read(self.model, texts, labels, weights, False))
        share = self.validation_split
        if isinstance(share, np.ndarray):
            return data.only(np.setdiff1d(data.rows, share)), data.only(np.unique(share))
        if share is None:
            share = default_share(len(data.rows))
        if not 0 <= share < 1:
            raise InputError(f"validation_split is {share!r}; it must be from 0 to below 1.")
        targets = data.labels.harden(data.targets)
        train, held = hold_out(targets, data.keys, share, self.model.parts.seed)
        return data.only(train), data.only(held) if len(held) else None

    @property
    def _user_stops(self) -> bool:
        return any(isinstance(c, keras.callbacks.EarlyStopping) for c in self.callbacks)

    def _duration(self, steps: int, validates: bool) -> tuple[int, int | None]:
        """The most epochs to run and, if we choose where to stop, our patience."""
        recipe = self.model.recipe
        patience = max(recipe.patience, math.ceil(_STEPS_OF_PATIENCE / steps))
        if recipe.decay:
            epochs = patience = max(recipe.epochs, math.ceil(_STEPS_OF_DECAY / steps))
        elif validates or self._user_stops:
            epochs = math.ceil(recipe.epochs * max(_STEPS_PER_EPOCH / steps, 1))
        else:
            epochs = 3 * patience
        chooses = validates and not self._user_stops and (not self.epochs or self.monitor)
        return self.epochs or self.initial_epoch + epochs, patience if chooses else None

    def _prepare(self, supervisor: Supervisor, batcher: Batcher, steps: int, epochs: int) -> None:
        model, data = self.model, batcher.data
        model.head.reset()
        model.parts.held_out = model.parts.refit = None
        # Building the loss and metrics here saves Keras from tracing the model to do so.
        y = keras.ops.convert_to_tensor(data.targets_for(model, data.rows[:1]))
        output = keras.ops.full((1, len(model.label_names)), 0.5)
        track(model, keras.ops.stop_gradient(model.compute_loss(None, y, output)), y, output, None)
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        if isinstance(model.optimizer, RowSparseAdam):
            recipe, total = model.recipe, steps * (epochs - self.initial_epoch)
            examples = batcher.size * (len(model.label_names) if model.multi_label else 1)
            # Rows that carry much of the weight count as one example each, and the rest as less.
            weights = data.weights[data.rows].astype(float)
            examples *= weights.sum() / (weights @ weights) if weights.any() else 1
            warmup = min(recipe.warmup * max(steps, _STEPS_OF_PATIENCE), total / 4, 500)
            model.optimizer.plan(warmup, total if recipe.decay else None, examples)
        supervisor.set_model(model)
        supervisor.epochs = self.initial_epoch
        if self.backup is not None:
            shapes = [variable.shape for variable in model.variables]
            run = hashlib.sha256(
                f"{shapes} {model.recipe} {steps} {model.parts.fingerprint()}".encode()
            )
            for array in data.keys, data.targets, data.rows:
                run.update(array.tobytes())
            supervisor.backup = Backup(Path(self.backup), run.hexdigest())
            supervisor.backup.restore(supervisor)

    def _settle(self, supervisor: Supervisor, train: Labeled) -> np.ndarray:
        """Leave the model with the weights to keep, calibrated. Returns any lift of its bias."""
        supervisor.keep_best()
        lift = np.zeros(len(self.model.label_names), np.float32)
        if supervisor.validation is not None and supervisor.epochs:
            scored = supervisor.best.scored or Scored(self.model, supervisor.validation)
            unweighted = self.class_weight is None and self.sample_weight is None
            if unweighted and not self.model.multi_label and (shares := train.rare_shares()).any():
                lift = scored.lift_rare_labels(shares)
            scored.calibrate()
        return lift

    def _refits(self) -> bool:
        if self.refit is not None:
            return self.refit
        ours = self.validation_split is None and not self._user_stops
        return ours and self.model.recipe.refit


def _loop(model: Any, batcher: Batcher, first: int, **options: Any) -> keras.callbacks.History:
    batches = kernels.feed(batcher.batches(itertools.count(first)))
    return keras.Model.fit(model, batches, initial_epoch=first, shuffle=False, **options)


def refit(
    model: Any, batcher: Batcher, held: np.ndarray, epochs: int, lift: np.ndarray, share: float = 1
) -> None:
    """Go on until the held-out rows have been seen as often as the rest, or for a `share` of that,
    with those mixed in."""
    train = batcher.data
    shuffled = np.random.default_rng(model.parts.seed).permutation(train.rows)
    count = math.ceil(share * epochs * len(held))
    passes, rest = divmod(count, len(held))
    last = held[np.linspace(0, len(held) - 1, rest, dtype=int)]  # The rows may be sorted by label.
    rows = np.concatenate([np.resize(shuffled, 3 * count), np.tile(held, passes), last])
    batcher = Batcher(model, train.only(rows), batcher.size, shuffle=True)
    temperature, history = model.temperature, model.history
    # More steps make the logits larger, which the temperature and the lift have to follow.
    sample = train.only(shuffled[-_SPREAD_ROWS:])
    bias = model.get_layer("logits").bias
    bias.assign_sub(lift)
    spread = Scored(model, sample).spread()
    model.head.temperature.assign(1.0)
    if isinstance(model.optimizer, RowSparseAdam):
        model.optimizer.restart(batcher.steps if model.recipe.decay else None)
    options = {"steps_per_epoch": batcher.steps, "callbacks": [Supervisor()], "verbose": 0}
    try:
        _loop(model, batcher, epochs, epochs=epochs + 1, **options)
    finally:
        growth = Scored(model, sample).spread() / spread
        model.head.temperature.assign(temperature * growth)
        bias.assign_add(lift * growth)
        model.history = history


def _is_pair_of_columns(given: Any) -> bool:
    """Whether a list is [texts, labels], as Keras allows, and not a list of (text, label)."""
    return isinstance(given, list) and len(given) in (2, 3) and not isinstance(given[0], tuple)
