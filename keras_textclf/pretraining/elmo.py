"""`pretrain_elmo`: training a biLM for a set time, and keeping the best one in a folder."""

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from keras_textclf.checks import check_count, check_seconds
from keras_textclf.errors import InputError, TrainingError
from keras_textclf.files import PathLike, check_writable
from keras_textclf.layers.seeds import seeded
from keras_textclf.pretrained.elmo import OPTIONS_FILE, WEIGHTS_FILE, save_elmo
from keras_textclf.pretrained.elmo_words import ElmoWords
from keras_textclf.pretraining import checkpoint
from keras_textclf.pretraining.batches import Batches
from keras_textclf.pretraining.checkpoint import CHECKPOINT_FILE, Progress
from keras_textclf.pretraining.language_model import LanguageModel
from keras_textclf.pretraining.passages import Passages
from keras_textclf.pretraining.signals import deferred_signals
from keras_textclf.pretraining.sizes import SIZES, choose_size
from keras_textclf.threads import claim_runtime, thread_count

#: Reading stops at this much text for each second of the budget, far more than can be trained on.
_BYTES_PER_SECOND, _LEAST_BYTES = 500_000, 10_000_000
#: Word vectors are found in this share of that, and in no more than will sit in memory.
_ANALYSED_SHARE, _MOST_ANALYSED_BYTES = 0.1, 50_000_000
#: The model is scored and saved after each such share of the run, and at least this often.
_STRETCH_SHARE, _STRETCH_SECONDS = 0.125, 120
_WARMUP_STEPS = 50
#: The rate falls to zero over this last share of the run.
_DECAY_SHARE = 0.6


def pretrain_elmo(
    texts: Iterable[str],
    folder: PathLike,
    *,
    time_budget: float = 1800,
    epochs: int = 10,
    size: str | None = None,
    seed: int = 0,
    verbose: int = 1,
) -> Path:
    """Train ELMo's language model on unlabelled texts, for `build_elmo(source=folder)`.

    After Ctrl-C, SIGTERM or a crash the folder holds the best model so far, and the same call
    goes on from there.

    Args:
        texts: Strings or lists of tokens, a data set or a frame. They are read once, so a
            generator or an open file will do.
        folder: Where AllenNLP's options and weights files are written, and vectors for the
            texts' common words. It is returned.
        time_budget: Seconds in all, those before an interruption included.
        epochs: The most passes over the texts. With little text, they end the run early.
        size: "nano", "micro", "mini" or "small". By default, the largest that there is enough
            time and text for.
        seed: For the starting weights and the order of the texts.
        verbose: 0 prints nothing.

    Example:
        ktc.pretrain_elmo(unlabeled, "my_elmo", time_budget=600)
        model = ktc.build_elmo(texts, labels, source="my_elmo")
    """
    began, folder = time.monotonic(), Path(folder).expanduser()
    check_seconds(time_budget, "time_budget")
    if size not in (None, *SIZES):
        raise InputError(f"size is {size!r}; it must be one of {', '.join(map(repr, SIZES))}.")
    check_count(epochs, "epochs")
    check_count(seed, "seed", least=0)
    earlier = _unfinished_run(folder)
    claim_runtime()

    limit = max(time_budget * _BYTES_PER_SECOND, _LEAST_BYTES)
    passages = Passages(texts, limit)
    suitable = choose_size(time_budget * thread_count(), passages.bytes)
    progress = earlier or Progress(size or suitable, int(seed), passages.fingerprint)
    asked = size or progress.size, seed, passages.fingerprint
    if asked != (progress.size, progress.seed, progress.fingerprint):
        raise InputError(
            f"{folder} holds an unfinished run on other texts or with another size or seed. "
            "Repeat that run to finish it, or choose another folder."
        )
    say = (lambda message: print(message, flush=True)) if verbose else (lambda message: None)
    if not passages.is_whole:
        say("There is more text than this time budget could use, so only its start was read.")
    run = _Run(passages, folder, progress, began, time_budget, epochs, say)
    if not earlier:
        analysed = min(_ANALYSED_SHARE * limit, _MOST_ANALYSED_BYTES)
        ElmoWords.learn(passages.first_texts(analysed), int(seed)).save(folder)
    run.finish()
    return folder


def _unfinished_run(folder: Path) -> Progress | None:
    """Also refuses a folder that cannot be written to, or whose model would be lost."""
    check_writable(folder / WEIGHTS_FILE)
    if (folder / CHECKPOINT_FILE).exists():
        return Progress.read(folder / CHECKPOINT_FILE)
    for name in OPTIONS_FILE, WEIGHTS_FILE, "saved_model.pb":
        for found in folder.glob(f"*{name}"):
            raise InputError(f"{folder} already holds {found.name}. Choose another folder.")
    return None


class _Run:
    def __init__(
        self,
        passages: Passages,
        folder: Path,
        progress: Progress,
        began: float,
        time_budget: float,
        epochs: int,
        say: Callable[[str], None],
    ) -> None:
        self.folder, self.progress, self.time_budget, self.say = folder, progress, time_budget, say
        self.began = began - progress.seconds
        self.size = SIZES[progress.size]
        self.batches = Batches(passages, self.size)
        self.typical_words = self.batches.typical_words()
        self.most_tokens = epochs * self.batches.tokens
        with seeded(progress.seed):
            self.model = LanguageModel(self.size, self.batches.frequencies)
        say(
            f"Pretraining a {progress.size} biLM of {self.model.bilm.count_params():,} weights on "
            f"about {self.batches.tokens:,} tokens, for up to {time_budget:,.0f} s."
        )
        if progress.steps:
            checkpoint.restore(folder / CHECKPOINT_FILE, self.model)
            say(f"Going on from {progress.seconds:,.0f} s.")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    @property
    def share_done(self) -> float:
        return max(self.seconds / self.time_budget, self.progress.tokens / self.most_tokens)

    def finish(self) -> None:
        progress = self.progress
        stream = self.batches.training(np.random.default_rng([progress.seed, progress.steps]))
        if not progress.perplexities:
            progress.perplexities.append(self._perplexity())
            self.say(f"Held-out perplexity at the start: {progress.perplexities[0]:.1f}")
        done = False
        while not done:
            share = min(self.share_done + _STRETCH_SHARE, 1)
            seconds = self.seconds + _STRETCH_SECONDS
            with deferred_signals() as received:
                self._step(next(stream))
                while self.share_done < share and self.seconds < seconds and not received:
                    self._step(next(stream))
                self._score_and_save()
            done = self.share_done >= 1
        (self.folder / CHECKPOINT_FILE).unlink()

    def _step(self, batch: dict[str, np.ndarray]) -> None:
        progress = self.progress
        rising, falling = (progress.steps + 1) / _WARMUP_STEPS, (1 - self.share_done) / _DECAY_SHARE
        self.model.optimizer.learning_rate = self.size.learning_rate * max(
            min(rising, falling, 1), 0
        )
        self.model.train_on_batch(batch)
        progress.steps += 1
        progress.tokens += int(np.count_nonzero(batch["ids"]))

    def _perplexity(self) -> float:
        self.model.settle(self.typical_words)
        batches = self.batches.held_out()
        loss, count = np.sum([self.model.predict_on_batch(batch) for batch in batches], axis=0)
        return float(np.exp(loss / max(count, 1)))

    def _score_and_save(self) -> None:
        progress, perplexity = self.progress, self._perplexity()
        if not math.isfinite(perplexity):
            raise TrainingError("The language model diverged; its last steps were not saved.")
        is_best = perplexity <= min(progress.perplexities[1:], default=math.inf)
        progress.perplexities.append(perplexity)
        progress.seconds = self.seconds
        # The checkpoint comes first: without one, the folder would pass for a finished model.
        checkpoint.save(self.folder / CHECKPOINT_FILE, self.model, progress)
        if is_best or not (self.folder / OPTIONS_FILE).exists():
            record = {"size": progress.size, "tokens": progress.tokens, "perplexity": perplexity}
            save_elmo(self.model.bilm, self.folder, pretraining=record)
        self.say(
            f"{min(self.share_done, 1):4.0%}  {progress.seconds:5,.0f} s  {progress.tokens:11,} "
            f"tokens  held-out perplexity {perplexity:.1f}{'' if is_best else ' (not kept)'}"
        )
