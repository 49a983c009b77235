"""Holding an export to the Keras model before it is kept."""

from collections.abc import Sequence

import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.errors import ExportError
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.runtime.exported import ExportedModel
from keras_textclf.text.words import WordFeaturizer

FLOAT_TOLERANCE = 1e-4
#: For int8: the mean, over the texts, of the largest change in a probability.
INT8_TOLERANCE = 0.05

AWKWARD_TEXTS = (
    "",
    " \t\r\n",
    "a",
    "The card doesn’t work, and I'm not happy with the service!",
    "Café cafe\u0301 naïve ÅNGSTRÖM straße",
    "我喜欢iPhone15！",
    "送货很快，\u3000质量不错。",
    "ＦＵＬＬ ｗｉｄｔｈ １２３\u2028next\u00a0line",
    "ok 👍🏽 ❤\ufe0f 👨\u200d👩\u200d👧 zero\u200bwidth \0nul",
    "한국어 ひらがな ภาษาไทย Привет 𠀀",
    "x" * 300,
)


def probe_texts(model: Network, sample: Sequence[str]) -> list[str]:
    """Awkward texts, one past `max_length`, and some that use the model's own words."""
    texts = [*AWKWARD_TEXTS, "it is 好 , " * (model.max_length // 3 + 1), *sample]
    for featurizer in model.featurizers.values():
        if isinstance(featurizer, WordFeaturizer):
            words = featurizer.words[2:]
            texts += [" ".join(words[start :: len(words) // 12 + 1]) for start in range(8)]
    return texts


def check_export(
    model: Network, exported: ExportedModel, quantized: bool, sample: Sequence[str]
) -> None:
    texts = probe_texts(model, sample)
    with collected_cuts():
        gaps = np.abs(exported.predict(texts) - model.predict(texts)).max(axis=1)
    gap, allowed = (gaps.mean(), INT8_TOLERANCE) if quantized else (gaps.max(), FLOAT_TOLERANCE)
    if not gap <= allowed:
        raise ExportError(
            f"The export was not kept: its probabilities differ from the model's by {gap:.2g}, "
            f"and {allowed} is allowed."
        )
    for text in AWKWARD_TEXTS:
        outputs = exported.serve([text.encode()])
        decided = model.head.decide(outputs["probabilities"], model.thresholds)
        if (outputs["decided"] != decided & ~outputs.get("refused", np.False_)).any():
            raise ExportError("The export was not kept: it decides otherwise than the model.")
