import re
from collections import Counter


def test_the_sample_is_balanced_and_has_no_duplicates(demo_rows):
    assert len({re.sub(r"\W", "", text.lower()) for text, _ in demo_rows}) == len(demo_rows) == 600
    groups = Counter((label, len(re.findall("[一-鿿]", text)) > 3) for text, label in demo_rows)
    assert {label for label, _ in groups} == {
        "billing",
        "delivery",
        "account",
        "technical",
        "returns",
    }
    assert set(groups.values()) == {60}


def test_the_sample_can_be_learned(demo_model, demo_rows):
    assert demo_model.assess(*zip(*demo_rows[-100:], strict=True)).accuracy > 0.75
