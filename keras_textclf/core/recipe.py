"""How an architecture trains when the user says nothing."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    batch_size: int = 128
    #: Adam's rate for everything but the embedding tables.
    learning_rate: float = 6e-4
    #: Row-wise Adagrad's rate for the tables, and the squared gradient that each row starts with.
    table_rate: float = 0.02
    table_damping: float = 1e-4
    #: The weight, in a word's starting vector, of how often it occurs with each label.
    count_scale: float = 0.0
    #: The rates are for two labels, and grow with this power of their number: with few labels a
    #: network soon memorises its rows, and with many it has more to learn.
    label_power: float = 0.32
    label_smoothing: float = 0.1
    #: If not zero, multi-label training has a squared hinge loss with this margin, in logits.
    margin: float = 0.0
    #: Epochs over which the rate rises from zero.
    warmup: float = 0.0
    #: With `decay`, the rate falls to zero over `epochs`. Without, `epochs` is only a limit, and
    #: the model is a moving average of the recent steps' weights.
    epochs: int = 40
    decay: bool = False
    #: Epochs without improvement before training stops.
    patience: int = 2
    #: On a large data set, a loss counts as better only when it falls by this share.
    least_gain: float = 0.01
    #: Whether to finish on the held-out rows too, and at what share of the rate.
    refit: bool = True
    refit_rate: float = 1.0
    #: Fewer rows than this are cross-validated, which takes four times as long.
    cross_validate_below: int = 2000
    #: Tokens in a batch when predicting.
    predict_tokens: int = 8192
    #: Whether the layers skip padding where the backend can, so a batch may mix all lengths.
    skips_padding: bool = False

    def at_rate(self, learning_rate: float) -> "Recipe":
        """With this rate, and the tables' rate in proportion."""
        table_rate = self.table_rate * learning_rate / self.learning_rate
        return replace(self, learning_rate=learning_rate, table_rate=table_rate)


#: What the word-level networks share. With this much damping a rare word's vector moves little,
#: which leaves it to its label counts to say what it means.
ON_WORDS = Recipe(
    learning_rate=1.2e-3,
    table_rate=0.05,
    table_damping=0.2,
    count_scale=0.04,
    label_power=0.2,
    predict_tokens=32_768,
)
