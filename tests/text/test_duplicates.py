import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.data.learned import LearnedRows
from keras_textclf.text.duplicates import Signatures

RANDOM = np.random.default_rng(0)
WORDS = ["".join(word) for word in RANDOM.choice([*"bdgklmnprstaeiou"], (2000, 6))]
TEXTS = [" ".join(row) for row in RANDOM.choice(WORDS, (200, 30))]


def groups(texts, labels=None):
    labels = np.zeros(len(texts), int) if labels is None else np.array(labels)
    return Signatures.of(texts).groups(labels)


@given(st.lists(st.lists(st.sampled_from(["a", "b", "ab", "我"]), max_size=3), min_size=1))
def test_duplicates_are_the_texts_with_the_same_tokens(rows):
    texts = [" ".join(row) for row in rows]
    exact = Signatures.of([*texts, *(f" {text.upper()}\n" for text in texts)]).exact.tolist()
    assert [exact.index(key) for key in exact] == [texts.index(text) for text in texts] * 2


def test_numbers_addresses_and_a_changed_word_make_near_duplicates():
    for change in "#{n} {text}", "{text} jo{n}@mail.org", "{text} {word}", "dear {word} {text}":
        copies = [change.format(n=n, text=text, word=WORDS[n]) for n, text in enumerate(TEXTS)]
        found = groups(TEXTS + copies)
        assert found[:200].tolist() == list(range(200))
        assert np.mean(found[200:] == found[:200]) > 0.97, change


def test_other_labels_and_a_shared_form_make_none():
    assert groups([TEXTS[0] + " 1", TEXTS[0] + " 2", *TEXTS[1:9]], [0, 1] * 5)[1] == 1
    on_a_form = [f"{TEXTS[0]} {TEXTS[1]} {word}" for word in WORDS[:50]]
    assert len(set(groups(on_a_form))) == 50


def test_the_record_of_learned_rows_misses_none_and_proves_none():
    keys = Signatures.of([f"{a} {b}" for a in WORDS[:100] for b in WORDS[:30]]).wording
    learned = LearnedRows().plus(keys[:1000])
    both = LearnedRows.from_array((learned | LearnedRows().plus(keys[1000:1200])).to_array())
    assert both.has(keys[:1200]).all() and not LearnedRows().has(keys).any()
    assert 0.03 < learned.has(keys[1000:]).mean() < 0.1
    assert LearnedRows.from_array(None).has(keys).all()


def test_the_record_holds_nothing_of_an_identifier():
    texts = [f"my card {card} and mail {mail}" for card, mail in [(4111, "a@b.org"), (5, "x@y.z")]]
    assert len(set(Signatures.of(texts).wording)) == 1
