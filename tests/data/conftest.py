import warnings

import pytest

from keras_textclf.data.dataset import DataWarning, read_dataset


@pytest.fixture
def read(tmp_path):
    """Read content both ways, checking that streaming gives what memory holds."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        data, streamed = (read_dataset(path, stream=mode, **options) for mode in (False, True))
        assert list(data) == list(streamed) == list(zip(data.texts, data.labels, strict=True))
        assert (len(data), data.summary()) == (len(streamed), streamed.summary())
        assert len(data) == len(data.texts)
        return data

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        yield read
