"""Names, revisions and outages, against a stand-in for the Hub that these tests serve."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from keras_textclf.errors import InputError
from keras_textclf.pretrained.encoders import load_encoder
from keras_textclf.pretrained.repository import open_repository
from tests.checkpoints import tiny_checkpoint

REVISIONS = {"main": "bert", "v2": "distilbert"}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        path = tiny_checkpoint(REVISIONS.get(revision, "bert")) / file
        if file in self.server.dropped:
            return None
        if repository == "us/gated":
            return self.answer(403, {"X-Error-Code": "GatedRepo"})
        if repository != "us/tiny":
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in REVISIONS:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not path.exists():
            return self.answer(404, self.server.absent_headers)
        body = path.read_bytes()
        commit = hashlib.sha1(revision.encode()).hexdigest()
        return self.answer(
            200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}, body
        )

    do_GET = do_HEAD

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.dropped, server.absent_headers = set(), {"X-Error-Code": "EntryNotFound"}
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("time.sleep", lambda _: None)  # Between the client's retries.
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def assert_is(preset, family):
    found, expected = load_encoder(preset), load_encoder(tiny_checkpoint(family))
    assert (found.encoder.get_weights()[-1] == expected.encoder.get_weights()[-1]).all()


@pytest.mark.parametrize(
    ("preset", "family"),
    [("us/tiny", "bert"), ("hf://us/tiny", "bert"), ("us/tiny@v2", "distilbert")],
)
def test_a_name_is_downloaded_once_and_then_needs_no_network(hub, monkeypatch, preset, family):
    assert_is(preset, family)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_is(preset, family)


@pytest.mark.parametrize(
    ("preset", "reason"),
    [
        ("us/tinny", r"no such folder, and http://127\S+ has no model of that name\."),
        ("us/tiny@v3", "no model of that name and revision"),
        ("us/gated", "gated.*HF_TOKEN"),
        ("./models/not/here", "there is no such folder$"),
        (__file__, "it is a file"),
    ],
)
def test_a_wrong_name(hub, preset, reason):
    with pytest.raises(InputError, match=reason):
        load_encoder(preset)


def test_a_mirror_may_answer_with_a_bare_404(hub):
    hub.absent_headers = {}
    repository = open_repository("us/tiny")
    assert repository.find("vocab.txt") is None
    assert repository.find("tokenizer.json")


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json", "model.safetensors"])
def test_an_outage_is_not_taken_for_a_missing_file(hub, file):
    hub.dropped = {file}
    with pytest.raises(InputError, match=r"cannot be reached.*HF_ENDPOINT"):
        load_encoder("us/tiny")
