import pytest

from keras_textclf.models import model_names
from tests.samples import trained


@pytest.fixture(params=model_names())
def name(request):
    return request.param


@pytest.fixture
def model(name):
    return trained(name)
