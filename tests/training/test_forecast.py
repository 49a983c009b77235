import re

import pytest

from keras_textclf.training import forecast
from tests.samples import build_tiny, tickets


@pytest.fixture
def a_second_a_text(monkeypatch):
    monkeypatch.setattr("keras_textclf.training.fitting.seconds_per_text", lambda *_: 1.0)
    monkeypatch.setattr(forecast, "training_cost", lambda _: 3.0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "Fine-tuning will take about 72 s"),
        ({"frozen_layers": 1}, "Fine-tuning will take about 4[5-7] s"),
        ({"trainable": False}, "Encoding the texts will take about 24 s"),
    ],
)
def test_an_encoder_first_says_how_long_it_will_take(options, expected, a_second_a_text, capsys):
    build_tiny("bert", *tickets(24), **options).fit(epochs=1, validation_split=0, verbose=2)
    assert re.match(expected, capsys.readouterr().out)


def test_a_duration_is_given_in_a_unit_that_suits_it():
    found = map(forecast.duration, [0.2, 119, 600, 9000])
    assert list(found) == ["1 s", "119 s", "10 min", "2.5 h"]
