import keras
import pytest

from keras_textclf.models import model_names
from tests.samples import trained


@pytest.fixture(params=model_names())
def name(request):
    return request.param


@pytest.fixture
def model(name):
    return trained(name)


@pytest.fixture
def exports(name):
    if keras.backend.backend() != "tensorflow" and name != "textcnn":
        pytest.skip("other backends export by handing a saved file to TensorFlow; one shows it")
