import numpy as np
import pandas
import pytest

from keras_textclf.data.dataset import read_dataset
from keras_textclf.data.examples import Examples
from keras_textclf.errors import InputError

RANDOM = np.random.default_rng(0)
MEASURED = {
    "ratings": RANDOM.uniform(1, 5, 600).round(3).tolist(),
    "tenths": RANDOM.uniform(1, 5, 600).round(1).tolist(),
    "few scores": RANDOM.uniform(0, 1, 40).tolist(),
    "prices": RANDOM.integers(100, 5000, 600).tolist(),
    "with units": [f"{price} kg" for price in RANDOM.integers(100, 9000, 100)],
    "identifiers": [f"ticket-{number}" for number in range(600)],
}
CLASSES = {
    "77 names": [f"intent_{number}" for number in range(77)] * 3,
    "77 numbers": [*range(77)] * 3,
    "one row each": [f"intent_{number}" for number in range(150)],
    "a sample of 150 numbers": RANDOM.integers(0, 150, 50).tolist(),
    "codes": [*range(10_000, 10_900, 3)] * 2,
    "a long tail": [f"topic {rank}" for rank in range(1, 1000) for _ in range(1 + 100 // rank)],
    "30 rows": ["a", "b", "c"] * 10,
    "stars": [1, 2, 3, 4, 5] * 2,
    "half stars": [step / 2 for step in range(21)],
}


def every_way(labels, folder):
    texts = [f"text {row}" for row in range(len(labels))]
    frame = pandas.DataFrame({"text": texts, "label": labels})
    frame.to_csv(folder / "a.csv", index=False)
    return [
        Examples(texts, labels),
        Examples(texts, np.array(labels)),
        Examples(list(zip(texts, labels, strict=True))),
        Examples(frame),
        Examples(read_dataset(folder / "a.csv", stream=True)),
    ]


@pytest.mark.parametrize("case", MEASURED)
def test_measurements_are_refused(tmp_path, case):
    for examples in every_way(MEASURED[case], tmp_path):
        with pytest.raises(InputError, match=f"not classes: .* in {len(MEASURED[case])} rows"):
            examples.refuse_measurements()


@pytest.mark.parametrize("case", CLASSES)
def test_classes_are_not(tmp_path, case):
    for examples in every_way(CLASSES[case], tmp_path):
        assert examples.refuse_measurements() is None


def test_the_advice_for_codes_works():
    codes = [f"{chapter}.{part}" for chapter in range(9) for part in range(1, 9)] * 3
    with pytest.raises(InputError, match="a letter in front"):
        Examples(codes, codes).refuse_measurements()
    assert Examples(codes, [f"c{code}" for code in codes]).refuse_measurements() is None
