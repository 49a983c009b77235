import re
from html.parser import HTMLParser

import numpy as np
import pytest

from keras_textclf.errors import InputError
from keras_textclf.evaluation.report import write_report
from tests.samples import evaluate


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def render(tmp_path):
    def page(*arguments, **options):
        write_report(tmp_path / "report.html", *arguments, **options)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return page


def test_the_page_has_the_figures_and_the_most_confident_mistakes(render, demo_model, demo_rows):
    texts, labels = zip(*demo_rows[-100:], strict=True)
    result = demo_model.assess(texts, labels)
    page = render(result, texts, demo_model.explain, mistakes=3)
    assert f"Accuracy{result.accuracy:.1%}" in page.text
    assert page.source.count("<svg") == 3
    assert "mark" in page.tags
    wrong = sorted(np.flatnonzero(~result.correct), key=lambda row: -result.confidence[row])
    places = [page.text.find(texts[row]) for row in wrong[:4]]
    assert places[3] == -1 < places[0] < places[1] < places[2]
    assert sum(map(int, re.findall(r'class="count[^>]*>(\d+)<', page.source))) == 100


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("highlight", [False, True])
def test_text_stays_text_and_nothing_is_fetched(render, word_model, multi_label, highlight):
    markup = '"></title><script>1</script><img src=x>{{ 7 * 7 }}退货'
    model = word_model({"script": [2, 0]}, [markup, 5], multi_label)
    texts = [markup + " text\ud800", "b", "c"]
    result = model.assess(texts, [5, markup, markup + "new"])
    page = render(result, texts, model.explain if highlight else None, title=markup)
    assert markup + " text" in page.text
    assert f"counted as errors: {markup}new" in page.text
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href"}
    assert not re.search(r"url\(|@import|https?:", page.source)


def test_a_thousand_labels_show_the_most_confused(render):
    labels = np.arange(1000)
    labels[900:] = labels[900:][::-1]
    result = evaluate(np.eye(1000), labels, range(1000), None, False)
    page = render(result, ["long text " * 10_000] * 1000)
    assert "80 most confused of the 1,000 labels" in page.text
    drawn = re.findall(r'<g class="band"><title>(\d+)<', page.source)
    assert len(drawn) == 80
    assert min(map(int, drawn)) >= 900
    assert len(page.source) < 400_000


def test_labels_that_are_confused_are_neighbours(render):
    result = evaluate(np.eye(6), [3, 4, 5, 0, 1, 2], range(6), None, False)
    drawn = re.findall(r'<g class="band"><title>(\d+)<', render(result, ["a"] * 6).source)
    assert [abs(int(a) - int(b)) for a, b in zip(drawn[::2], drawn[1::2], strict=True)] == [3] * 3


def test_one_right_row_of_tokens(render):
    result = evaluate([[1, 0]], [False], [False, True], None, False)
    assert "None to show" in render(result, [["a", "b"]]).text
    with pytest.raises(InputError, match="texts"):
        render(result, ["a", "b"])
    with pytest.raises(InputError, match="mistakes"):
        render(result, ["a"], mistakes=-1)
