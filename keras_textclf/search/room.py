"""What `max_size` leaves of each model."""

from keras_textclf.classifier import TextClassifier
from keras_textclf.errors import InputError
from keras_textclf.search.blending import Blend
from keras_textclf.search.trials import Trial
from keras_textclf.transform.encoder_shapes import needs_compression
from keras_textclf.transform.pruning import FILE_BYTES, Pruner
from keras_textclf.transform.sizes import format_size

#: The share of the size that an ensemble may need before any vocabulary.
_BODY_SHARE = 0.7


class Room:
    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        #: Encoders that are trained only to be shrunk, or to teach.
        self.too_large: set[Trial] = set()
        self._least_size: dict[Trial, float] = {}

    def admit(self, trial: Trial, model: TextClassifier) -> None:
        """Refuse a model that cannot fit, and that could not teach one that does."""
        if self.limit is None:
            return
        if needs_compression(model, self.limit):
            self.too_large.add(trial)
            return
        self._least_size[trial] = least = Pruner(model).sizes[-1]
        if least > self.limit:
            raise InputError(f"over max_size: it takes at least about {format_size(least)}")

    def score_pruned(self, trial: Trial, model: TextClassifier, fold: int) -> None:
        """A model is judged as it will be once it fits."""
        if self.limit is None:
            return
        pruner = Pruner(model)
        rows = 0 if trial in self.too_large else pruner.rows_over(self.limit)
        trial.size = int(pruner.sizes[rows])
        if rows:
            logits = trial.split.logits(pruner.without(rows), fold)
            trial.score(fold, trial.folds[fold].with_logits(logits))

    def fitting(self, trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial not in self.too_large]

    def blend(self, trials: list[Trial]) -> Blend:
        """The best average whose members' fixed parts leave room for some vocabulary."""
        blend = Blend.of(self.fitting(trials))
        while self.limit is not None and len(members := list(blend.shares)) > 1:
            least = sum(self._least_size[t] - FILE_BYTES for t in members) + FILE_BYTES
            if least <= _BODY_SHARE * self.limit:
                break
            blend = Blend.of(members[:-1])
        return blend

    def contenders(self, trials: list[Trial]) -> list[Blend]:
        """Each member takes vocabulary from the others, so with a limit pairs are tried too."""
        leader, *others = (blend := self.blend(trials)).shares
        if self.limit is None or len(others) < 2:
            return [blend]
        return [blend, *(Blend.of([leader, other]) for other in others)]
