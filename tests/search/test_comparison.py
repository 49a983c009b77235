import pytest

import keras_textclf as ktc
from keras_textclf.pretrained import embeddings
from tests.samples import TOPICS, tickets


def test_each_model_gets_a_row_and_the_vectors_are_read_once(tmp_path, monkeypatch):
    words = [(word, column) for column, topic in enumerate(TOPICS.values()) for word in topic]
    (path := tmp_path / "vectors.txt").write_text("".join(f"{w} {c} 1.5\n" for w, c in words))
    sources, load = [], embeddings.load_vectors
    monkeypatch.setattr(
        embeddings, "load_vectors", lambda given, **kw: sources.append(given) or load(given, **kw)
    )
    board = ktc.compare(
        *tickets(150),
        models=[("elmo", {"source": tmp_path}), "fasttext"],
        test=tickets(30, seed=1),
        embeddings=path,
        seeds=2,
        log_dir=tmp_path / "logs",
        verbose=0,
    )
    bag, elmo = board.entries
    assert bag.test_score > 0.9
    assert bag.interval[0] < bag.score <= bag.interval[1]
    assert bag.seed_deviation is not None
    assert not bag.size_is_estimate
    assert elmo.score is None
    assert elmo.note and elmo.note in str(board)
    assert (len(sources), sources.count(path)) == (3, 1)
    assert list((tmp_path / "logs" / "fasttext" / "seed_1").rglob("events*"))


def test_a_misspelt_model_is_refused_before_any_training():
    with pytest.raises(ktc.InputError, match="no model 'nope'"):
        ktc.compare(None, models="fasttext, nope")
