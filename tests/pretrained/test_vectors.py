import gzip
import pickle
import sys
import tarfile

import numpy as np
import pytest
from xopen import xopen

from keras_textclf.errors import InputError
from keras_textclf.pretrained.vectors import load_vectors, train_word2vec

WORDS = ["the", "Café", "北京", "#", "12", "no\u00a0break"]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype("float32")


def write(path, words=WORDS, matrix=MATRIX, binary=False, write_header=True, encoding="utf-8"):
    with xopen(path, "wb", threads=0) as file:
        file.write(b"%d %d\n" % matrix.shape if write_header else b"")
        for word, row in zip(words, matrix, strict=True):
            values = row.tobytes() if binary else " ".join(map(str, row)).encode()
            file.write(b"%s %s\n" % (word.encode(encoding), values))


def gensim_writes(path, **form):
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(5)
    keyed.add_vectors(WORDS, MATRIX)
    keyed.save_word2vec_format(str(path), **form)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("form", [{}, {"binary": True}, {"write_header": False}], ids=str)
@pytest.mark.parametrize("writer", [write, pytest.param(gensim_writes, marks=pytest.mark.gensim)])
def test_formats_are_told_apart_by_content(tmp_path, writer, form, suffix):
    path = tmp_path / f"vectors{suffix}"
    writer(path, **form)
    for limit in (None, 2, 100):
        vectors = load_vectors(path, limit=limit)
        assert vectors.words == WORDS[:limit]
        np.testing.assert_array_equal(vectors.matrix, MATRIX[:limit], strict=True)


def test_a_binary_file_of_many_blocks_is_read_whole(tmp_path):
    matrix = np.random.default_rng(0).standard_normal((3000, 100), np.float32)
    words = [f"word{number}" for number in range(len(matrix))]
    write(tmp_path / "v.bin", words, matrix, binary=True)
    vectors = load_vectors(tmp_path / "v.bin")
    assert vectors.words == words
    np.testing.assert_array_equal(vectors.matrix, matrix)


def test_quirks_of_published_text_files(tmp_path):
    path = tmp_path / "quirks.vec"
    path.write_bytes(b"\xef\xbb\xbf4 2\r\na 1 2 \r\n. . . 3 4\na 5 6\n\n\xe5 7 -8e-1\n")
    vectors = load_vectors(path)
    assert vectors.words == ["a", ". . .", "\ufffd"]
    np.testing.assert_allclose(vectors.matrix, [[1, 2], [3, 4], [7, -0.8]])


@pytest.mark.parametrize("header", ["", "4 3\n"])
@pytest.mark.parametrize(("after_word", "between"), [(" ", " "), ("\t", " "), ("\t", "\t")])
def test_phrases_and_tabs(tmp_path, header, after_word, between):
    words = ["iphone 6", "the", "web 2.0", "new york"]
    rows = [between.join(f"{value:.4f}" for value in row) for row in MATRIX[:4, :3]]
    lines = [f"{word}{after_word}{row}\n" for word, row in zip(words, rows, strict=True)]
    (tmp_path / "v.txt").write_text(header + "".join(lines) + "the 1.0 1.0 1.0\n" * (not header))
    vectors = load_vectors(tmp_path / "v.txt")
    assert vectors.words == words
    np.testing.assert_allclose(vectors.matrix, MATRIX[:4, :3], atol=1e-4)


@pytest.mark.parametrize("binary", [False, pytest.param(True, marks=pytest.mark.gensim)])
def test_another_encoding_is_refused_and_the_advice_works(tmp_path, binary):
    words, path = ["the", "北京", "中国", "我们"], tmp_path / "v"
    write(path, words, MATRIX[:4], binary, encoding="gbk")
    with pytest.raises(InputError, match=r"not UTF-8.*gb18030.*load_word2vec_format"):
        load_vectors(path)
    if binary:
        from gensim.models import KeyedVectors

        source = KeyedVectors.load_word2vec_format(str(path), binary=True, encoding="gb18030")
    else:
        source = tmp_path / "converted"
        source.write_bytes(path.read_bytes().decode("gb18030").encode())
    assert load_vectors(source).words == words


@pytest.mark.parametrize("name", ["v.tar", "v.tar.gz", "v.tgz", "v.tar.bz2"])
def test_a_tar_archive_gets_a_hint(tmp_path, name):
    (tmp_path / "v.txt").write_text("a 1 2\n")
    packing = {"tar": "", "tgz": "gz", "gz": "gz", "bz2": "bz2"}[name.rpartition(".")[2]]
    with tarfile.open(tmp_path / name, f"w:{packing}") as archive:
        archive.add(tmp_path / "v.txt", "v.txt")
    with pytest.raises(InputError, match="tar archive"):
        load_vectors(tmp_path / name)


def test_a_repeated_word_in_a_binary_file_keeps_its_first_vector(tmp_path):
    rows = [
        word + b" " + row.tobytes() for word, row in zip([b"a", b"a", b"b"], MATRIX, strict=False)
    ]
    (tmp_path / "v.bin").write_bytes(b"3 5\n" + b"\n".join(rows))
    vectors = load_vectors(tmp_path / "v.bin")
    assert vectors.words == ["a", "b"]
    np.testing.assert_array_equal(vectors.matrix, MATRIX[[0, 2]])


@pytest.mark.gensim
@pytest.mark.parametrize(("kind", "options"), [("Word2Vec", {}), ("FastText", {"bucket": 10})])
def test_gensim_objects(kind, options):
    from gensim import models

    model = getattr(models, kind)([WORDS], vector_size=4, min_count=1, **options)
    for source in (model, model.wv):
        vectors = load_vectors(source)
        assert sorted(vectors.words) == sorted(WORDS)
        np.testing.assert_array_equal(vectors.matrix, model.wv[vectors.words])


@pytest.mark.parametrize("name", ["model.kv", "model.kv.gz"])
def test_pickles_are_refused(tmp_path, name):
    with xopen(tmp_path / name, "wb", threads=0) as file:
        pickle.dump(MATRIX, file)
    with pytest.raises(InputError, match=f"{name}.*it is a pickle"):
        load_vectors(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty.txt", b"", "expected word2vec"),
        ("data.csv", b"text,label\nhello there,1\n", "expected word2vec"),
        ("none.vec", b"0 5\n", "no vectors"),
        ("short.txt", b"a 1 2\nb 1\n", "row 2"),
        ("long.txt", b"a 1 2\nb 1 2 3\n", "row 2"),
        ("header.vec", b"1 2\nword 0.125 0.125 0.125\n", "row 1"),
        ("words.txt", b"a 1 2\nb x y\n", "could not convert"),
        ("nan.txt", b"a 1 2\nb nan 1\n", "'b' is not finite"),
        ("cut.vec", b"3 2\na 1 2\n", "ends after 1"),
        ("cut.bin", b"3 5\na " + MATRIX[0].tobytes(), "end of input"),
        ("cut.gz", gzip.compress(b"a 1 2\n" * 9, mtime=0)[:-9], "ended before"),
        ("cc.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText model"),
        ("glove.zip", b"PK\x03\x04", "zip archive"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{reason}"):
        load_vectors(tmp_path / name)


def test_only_local_files_and_gensim_objects(tmp_path):
    write(tmp_path / "v.txt")
    with pytest.raises(InputError, match="local file"):
        load_vectors((tmp_path / "v.txt").as_uri())
    with pytest.raises(InputError, match="not dict"):
        load_vectors({"a": [1.0]})


def test_a_published_binary_file_is_read_whole(shared_data):
    news = load_vectors(shared_data / "vectors" / "googlenews-subset.bin")
    assert news.matrix.shape == (21839, 300)


@pytest.mark.gensim
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("googlenews-subset.bin", {"binary": True, "limit": None}),
        ("glove.6B.50d.top50k.txt.gz", {"no_header": True, "limit": 3000}),
    ],
)
def test_published_files(shared_data, name, options):
    from gensim.models import KeyedVectors

    path = shared_data / "vectors" / name
    expected = KeyedVectors.load_word2vec_format(str(path), **options)
    found = load_vectors(path, limit=options["limit"])
    assert found.words == expected.index_to_key
    np.testing.assert_array_equal(found.matrix, expected.vectors)


def test_word2vec_without_gensim_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(InputError, match=r"Use Python 3\.13, or leave embeddings out"):
        train_word2vec([["a"]], 4, 0)


@pytest.mark.gensim
def test_word2vec_learns_topics_and_follows_its_seed():
    rng = np.random.default_rng(0)
    sentences = [[f"{topic}{i}" for i in rng.integers(30, size=8)] for topic in "ab" * 100]
    vectors, again, other = (train_word2vec(sentences, 16, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(vectors.matrix, again.matrix)
    assert not np.allclose(vectors.matrix, other.matrix)
    unit = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    topic = np.array([word[0] for word in vectors.words])
    same, cosine = topic[:, None] == topic, unit @ unit.T
    assert cosine[same].min() > cosine[~same].max() + 0.2


@pytest.mark.gensim
@pytest.mark.parametrize(("sentences", "reason"), [([[]], "no words"), (iter([]), "iterator")])
def test_word2vec_needs_words_it_can_read_again(sentences, reason):
    with pytest.raises(InputError, match=reason):
        train_word2vec(sentences, 4, 0)
