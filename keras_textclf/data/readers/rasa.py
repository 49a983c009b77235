"""Rasa's `nlu.yml`: the examples of each intent, without their entity marks."""

import re
from collections.abc import Iterator
from typing import Any

from keras_textclf.data.limits import MAX_YAML
from keras_textclf.data.readers.source import Source, whole_text
from keras_textclf.data.readers.table import Table

# [Paris](city), [Paris]{"entity": "city"} and [Paris][{"entity": "city"}, ...]
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^\[\]]+\}\])")


def read_rasa(source: Source, lines: Iterator[str]) -> Table:
    import yaml

    try:
        # This loader keeps every value a string, so that an intent named "yes" is no boolean.
        document = yaml.load(whole_text(source, lines, MAX_YAML), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise source.error(f"not valid YAML: {' '.join(str(error).split())}.") from error
    entries = document.get("nlu") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise source.error("expected Rasa's training data, with a list of intents under 'nlu'.")
    source.unit = "item"
    rows = (
        (at, [_ENTITY.sub(r"\1", text).strip(), entry["intent"]])
        for at, entry in enumerate(entries, 1)
        if isinstance(entry, dict) and isinstance(entry.get("intent"), str)
        for text in _examples(source, entry.get("examples", ""), at)
    )
    return Table(["text", "intent"], rows)


def _examples(source: Source, examples: Any, at: int) -> Iterator[str]:
    """From a block of lines that start with a dash, or from a list, as with metadata."""
    if isinstance(examples, str):
        for line in filter(None, map(str.strip, examples.split("\n"))):
            if line.startswith("-"):
                yield line[1:]
            else:
                source.note("a line with no dash in front is skipped, as Rasa does.", at)
        return
    for example in examples if isinstance(examples, list) else [examples]:
        text = example.get("text") if isinstance(example, dict) else example
        if not isinstance(text, str):
            raise source.error("an example must be a text, or have one under 'text'.", at)
        yield text
