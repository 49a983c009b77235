"""What `fit` does around Keras's own loop: split, stop, keep the best, calibrate, refit."""

import dataclasses
import hashlib
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf.allocator import return_freed_memory
from keras_textclf.checks import check_count
from keras_textclf.core.network import FROZEN, Network
from keras_textclf.core.scope import Scope
from keras_textclf.data.learned import LearnedRows
from keras_textclf.errors import InputError, UselessModelWarning
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.files import PathLike
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.bert import Encoder
from keras_textclf.layers.lookup import Frozen
from keras_textclf.text.duplicates import Signatures
from keras_textclf.threads import claim_runtime
from keras_textclf.training.backup import Backup, learned_before
from keras_textclf.training.batcher import Batcher
from keras_textclf.training.calibrator import Calibrator
from keras_textclf.training.counted_table import CountedTable
from keras_textclf.training.forecast import duration, frozen_share, readings, seconds_per_text
from keras_textclf.training.labeled import Labeled
from keras_textclf.training.memory import HeldRows, Memory
from keras_textclf.training.optimizer import RowSparseAdam
from keras_textclf.training.refit import Refit
from keras_textclf.training.scoring import score
from keras_textclf.training.split import Split, split_rows
from keras_textclf.training.step import build_metrics
from keras_textclf.training.stopping import DEFAULT_MONITOR, LEAST_GAIN, Stopping
from keras_textclf.training.supervisor import Supervisor, Validation
from keras_textclf.training.verdict import uselessness

#: From this many tokens on, another epoch must earn the recipe's whole `least_gain`.
_MANY_TOKENS = 3_000_000
#: Small data sets get smaller batches, more epochs and more patience, to reach these step counts.
_STEPS_PER_EPOCH, _STEPS_OF_PATIENCE, _STEPS_OF_DECAY = 24, 48, 120
#: With this many rows, the held-out loss is steady enough to need no more than the usual patience.
_ENOUGH_ROWS = 2000
_LEAST_BATCH, _MOST_WARMUP = 8, 500
NO_NEW_ROWS = (
    "The model may have learned these rows already, so none can show how good it is. "
    "Give validation data that it has not seen."
)


@dataclass(kw_only=True)
class Fit:
    """One call of `fit`. The fields after the first two are its arguments."""

    model: Network
    memory: Memory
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
        claim_runtime()
        for name in "batch_size", "epochs", "steps_per_epoch", "validation_freq":
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        model, memory, description = self.model, self.memory, self.model.description
        data, signatures = Labeled.for_training(model, x, y, self.sample_weight)
        share_cut = float(data.corpus.is_cut().mean())
        learned = (self.backup and learned_before(Path(self.backup))) or description.learned
        split = self._split(data, signatures, learned)
        self._forecast(data, split)
        data = self._precomputed(data)
        batchers = self._batchers(data, split)
        steps = self.steps_per_epoch or batchers[0].steps
        validation = self._validation(data, split, learned)
        counted = self._counted_table(signatures)
        epochs = self._plan(batchers[0], steps, validation)
        self._announce(data, validation, share_cut)

        supervisor = Supervisor(model, batchers, validation)
        supervisor.epoch = self.initial_epoch
        if counted is not None:
            supervisor.count_labels(counted)
        backups = self._backups(supervisor, data, signatures, learned)
        uses = np.bincount(np.concatenate([batcher.data.rows for batcher in batchers]))
        description.learned = learned.plus(signatures.wording[np.flatnonzero(uses)])
        description.scope = Scope()
        memory.held_out = memory.held_rows = memory.refit = memory.uselessness = None
        return_freed_memory()
        try:
            history = supervisor.train(
                [*backups, *self.callbacks],
                epochs=epochs,
                steps_per_epoch=self.steps_per_epoch or sum(b.steps for b in batchers),
                verbose=self.verbose,
            )
        except KeyboardInterrupt:
            memory.held_out = supervisor.finish()
            raise
        memory.held_out = supervisor.finish()
        if validation is not None and memory.held_out is not None:
            # Training that was stopped in its first epoch may not have reached every fold.
            rows = np.concatenate([fold.rows for fold in validation.folds])[: len(memory.held_out)]
            memory.held_rows = HeldRows(validation.folds[0].examples, rows, bool(split.folds))
        kept = supervisor.epoch if supervisor.kept is None else supervisor.kept.epoch + 1
        if validation is not None and len(split.folds) == 1:
            memory.refit = Refit(
                model,
                batchers[0],
                validation.folds[0],
                signatures.wording,
                kept,
                validation.calibrator.lift,
                counted,
            )
            self._refit()
        for backup in backups:
            backup.path.unlink(missing_ok=True)
        monitor = self.monitor or DEFAULT_MONITOR
        history.params.update(share_cut=share_cut, monitor=monitor, kept_epoch=kept)
        self._judge(len(data), history.history.get("loss", []))
        return history

    def _say(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    @property
    def _user_stops(self) -> bool:
        return any(isinstance(c, keras.callbacks.EarlyStopping) for c in self.callbacks)

    @property
    def _is_new(self) -> bool:
        return not self.model.logits_layer.bias.numpy().any()

    def _forecast(self, data: Labeled, split: Split) -> None:
        """Say how long a pretrained model will take, before it starts."""
        model = self.model
        is_fine_tuned = model.recipe.decay and layers_of(model, Encoder)
        if not self.verbose or not (is_fine_tuned or layers_of(model, Frozen)):
            return
        reading = seconds_per_text(model, data.corpus) * len(data)
        if is_fine_tuned:
            batchers = self._batchers(data, split)
            steps = self.steps_per_epoch or batchers[0].steps
            epochs = self.epochs or self.initial_epoch + self._decaying_epochs(steps)
            rows = (epochs - self.initial_epoch) * len(batchers) * steps * batchers[0].size
            work, seconds = "Fine-tuning", reading * readings(model, rows / len(data))
        else:
            work, seconds = "Encoding the texts", reading * frozen_share(model)
        self._say(f"{work} will take about {duration(seconds)}.")

    def _decaying_epochs(self, steps: int) -> int:
        return max(self.model.recipe.epochs, math.ceil(_STEPS_OF_DECAY / steps))

    def _precomputed(self, data: Labeled) -> Labeled:
        """With the output of a frozen encoder in place of the ids, if the model has one."""
        frozen = layers_of(self.model, Frozen)
        trainable = len(self.model.trainable_weights)
        if not frozen or len(self.model.tail().trainable_weights) < trainable:
            return data
        known = self.memory.features if data.examples is self.memory.examples else None
        features = known or data.corpus.features(self.model.runner("frozen"), FROZEN)
        return dataclasses.replace(data, corpus=features)

    def _split(self, data: Labeled, signatures: Signatures, learned: LearnedRows) -> Split:
        wanted = self.validation_split
        if self.validation_data is not None or (np.isscalar(wanted) and wanted == 0):
            return Split([])
        # These all count on an epoch's being one pass of one model.
        one_model = (
            self.refit is False
            or self._user_stops
            or self.steps_per_epoch
            or self.validation_freq > 1
            or self.model.steps_per_execution > 1
        )
        below = 0 if one_model else self.model.recipe.cross_validate_below
        return split_rows(
            data, signatures.wording, learned, self.model.description.seed, wanted, below
        )

    def _batchers(self, data: Labeled, split: Split) -> list[Batcher]:
        data = data.weighted(self.class_weight)
        parts = [data.without(held) for held in split.folds] or [data]
        rows = min(map(len, parts))
        size = min(self.model.recipe.batch_size, max(rows // _STEPS_PER_EPOCH, _LEAST_BATCH))
        size = min(self.batch_size or size, rows)
        first = Batcher(self.model, parts[0], size, self.shuffle, self.memory.unlabeled)
        return [first.of(part) for part in parts]

    def _validation(self, data: Labeled, split: Split, learned: LearnedRows) -> Validation | None:
        model = self.model
        folds = [data.only(held) for held in split.folds]
        if (given := self.validation_data) is not None:
            parts = given if isinstance(given, tuple) or _is_pair_of_columns(given) else (given,)
            columns = keras.utils.unpack_x_y_sample_weight(tuple(parts))
            folds = [self._precomputed(Labeled.for_scoring(model, *columns))]
        if self.monitor and not split.honest:
            raise InputError(f"monitor is {self.monitor!r}. {NO_NEW_ROWS}")
        if not folds:
            model.calibrate(1.0, model.head.default_thresholds)
            return None
        unweighted = self.class_weight is None and self.sample_weight is None
        rare_shares = data.rare_shares() if unweighted else np.zeros(len(model.head.names))
        calibrator = Calibrator(model, rare_shares)
        if not split.honest or (not learned.is_empty and model.temperature != 1):
            calibrator.start_from(HeldOut.joined([score(model, fold) for fold in folds]))
        return Validation(folds, calibrator, split.honest, self.validation_freq)

    def _counted_table(self, signatures: Signatures) -> CountedTable | None:
        """The table to give these rows' label counts. Those of an earlier fit are replaced only
        if its rows are among these; otherwise they stay, like all else that has been learned."""
        model, memory = self.model, self.memory
        table, memory.counted = CountedTable.of(model) if self._is_new else memory.counted, None
        trains = table and table.layer.trainable and isinstance(model.optimizer, RowSparseAdam)
        if table and trains and np.isin(table.texts, signatures.exact).all():
            table.texts, memory.counted = signatures.exact, table
        return memory.counted

    def _plan(self, batcher: Batcher, steps: int, validation: Validation | None) -> int:
        """Set up the optimizer and the stopping. Returns the epoch to end at, at the latest."""
        recipe, data = self.model.recipe, batcher.data
        judged = validation is not None and validation.honest
        patience = max(recipe.patience, math.ceil(_STEPS_OF_PATIENCE / steps))
        if recipe.decay:
            epochs = patience = self._decaying_epochs(steps)
        elif judged or self._user_stops:
            epochs = math.ceil(recipe.epochs * max(_STEPS_PER_EPOCH / steps, 1))
        else:
            epochs = 3 * patience
        epochs = self.epochs or self.initial_epoch + epochs
        if validation and judged and not self._user_stops and (not self.epochs or self.monitor):
            size = min(data.corpus.lengths.sum() / _MANY_TOKENS, 1)
            least_gain = recipe.least_gain * max(size**2, min(size, 0.1))
            if len(data) >= _ENOUGH_ROWS and steps >= _STEPS_PER_EPOCH and not recipe.decay:
                patience = recipe.patience
            monitor = self.monitor or DEFAULT_MONITOR
            validation.stopping = Stopping(monitor, patience, max(float(least_gain), LEAST_GAIN))
        self._build(data)
        if isinstance(optimizer := self.model.optimizer, RowSparseAdam):
            total = steps * (epochs - self.initial_epoch)
            warmup = min(recipe.warmup * max(steps, _STEPS_OF_PATIENCE), total / 4, _MOST_WARMUP)
            examples = float(batcher.size * data.head.choices_per_text)
            # Rows that carry much of the weight count as one example each, and the rest as less.
            if (weights := data.weights[data.rows].astype(float)).any():
                examples *= weights.sum() / (weights @ weights)
            optimizer.plan(warmup, total if recipe.decay else None, examples)
        return epochs

    def _build(self, data: Labeled) -> None:
        """Start a new model's bias; build the loss and metrics, to save Keras a trace."""
        model = self.model
        # Otherwise the words would have to learn how common each label is, and their noise would
        # drown out what marks a rare one.
        if self._is_new:
            prior = data.head.prior_logits(data.label_shares(), model.recipe)
            model.logits_layer.bias.assign(prior)
        build_metrics(model, data.targets_for(model.loss, data.rows[:1]))
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)

    def _announce(self, data: Labeled, validation: Validation | None, share_cut: float) -> None:
        folds = [] if validation is None else validation.folds
        held = sum(map(len, folds))
        if validation is not None and not validation.honest:
            plan = f"Training on {len(data):,} rows"
        elif len(folds) > 1:
            plan = f"Training on {len(data):,} rows, validating on {held:,} in {len(folds)} folds"
        else:
            rows = len(data) - held if self.validation_data is None else len(data)
            plan = f"Training on {rows:,} rows, validating on {held:,}"
        plan += f"; {share_cut:.1%} of the texts are cut at max_length={self.model.max_length}."
        if validation is not None and validation.stopping is not None:
            plan += f" Keeping the epoch with the best {validation.stopping.monitor}."
        self._say(plan)
        if validation is not None and not validation.honest:
            self._say(NO_NEW_ROWS)
        if (coverage := self.memory.embedding_coverage) is not None:
            self._say(f"Pretrained vectors cover {coverage:.1%} of the tokens.")

    def _backups(
        self, supervisor: Supervisor, data: Labeled, signatures: Signatures, learned: LearnedRows
    ) -> list[Backup]:
        """If a backup is wanted: go on from any that there is, and return what writes it."""
        if self.backup is None:
            return []
        model = self.model
        shapes = [variable.shape for variable in model.variables]
        steps = [self.steps_per_epoch or batcher.steps for batcher in supervisor.batchers]
        settings = f"{shapes} {model.recipe} {steps} {model.description.fingerprint()}"
        run = hashlib.sha256(settings.encode())
        for array in signatures.exact, data.targets, supervisor.batchers[0].data.rows:
            run.update(array.tobytes())
        backup = Backup(Path(self.backup), run.hexdigest(), supervisor, learned)
        backup.restore()
        return [backup]

    def _refit(self) -> None:
        wanted = self.refit
        if wanted is None:
            ours = self.validation_split is None and not self._user_stops
            wanted = ours and self.model.recipe.refit
        if wanted and (refit := self.memory.refit) is not None:
            self._say("Refitting on the held-out rows.")
            self.memory.refit = None
            if not refit(1):
                self._say("The refit did not help, and was undone.")

    def _judge(self, rows: int, losses: list[float]) -> None:
        if (held := self.memory.held_out) is not None:
            self.memory.uselessness = uselessness(held, self.model.thresholds, rows, losses)
        if self.memory.uselessness:
            warnings.warn(self.memory.uselessness, UselessModelWarning, stacklevel=4)


def _is_pair_of_columns(given: Any) -> bool:
    """Whether a list is [texts, labels], as Keras allows, and not a list of (text, label)."""
    return isinstance(given, list) and len(given) in (2, 3) and not isinstance(given[0], tuple)
