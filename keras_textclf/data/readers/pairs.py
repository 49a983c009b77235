"""One pass over a labelled file, giving each row's text and the spelling of its label."""

import re
from collections.abc import Iterator
from typing import Any

from keras_textclf.data.limits import MAX_LABELS
from keras_textclf.data.readers.columns import choose_labels, choose_text
from keras_textclf.data.readers.formats import open_table
from keras_textclf.data.readers.label_cells import BadLabel, Label, LabelReader, refuse_joined
from keras_textclf.data.readers.missing import missing_labels
from keras_textclf.data.readers.names import HeaderNames
from keras_textclf.data.readers.nested import with_row_per_text
from keras_textclf.data.readers.options import DatasetOptions, as_list
from keras_textclf.data.readers.source import Source, flags, show
from keras_textclf.data.readers.texts import rows_with_text
from keras_textclf.data.writers import is_own_header

_TOTAL = re.compile(r"\s*((grand )?totals?|sum|合计|总计)[:：]?\s*", re.IGNORECASE)


class Pairs:
    """Iterate once, then call `settle` for the labels that the spellings stand for."""

    def __init__(self, data: Any, options: DatasetOptions) -> None:
        self.source = source = Source(data, options)
        self._options = options
        table = open_table(source, labelled=True)
        if table.empty:
            raise source.error("there are no rows.")
        self._text = choose_text(source, table, labelled=True)
        label = choose_labels(source, table, self._text)
        self._table = with_row_per_text(source, table, self._text, label)
        self.text_columns = [table.columns[i] for i in self._text]
        self.label_columns = [table.columns[i] for i in label]
        self._labels = LabelReader(table, label, options.get("label_separator"))
        self.multi_label = bool(self._labels.separator)
        self.counts: dict[str, int] = {}
        self.unlabelled = 0  # rows that were given out, and whose label turned out to be none
        self._first_at: dict[str, int] = {}
        self._listed: set[str] = set()  # spellings that came in a list
        self._captions: set[Any] = set()  # labels of rows that may be captions
        self._is_header = HeaderNames(options).score
        self._incomplete: tuple[int, str] | None = None

    def __iter__(self) -> Iterator[tuple[str, str | tuple[str, ...]]]:
        source, counts, spell = self.source, self.counts, self._labels.spell
        for at, text, cells in rows_with_text(source, self._table, self._text):
            try:
                label = spell(cells)
            except BadLabel as error:
                raise source.error(str(error), at) from None
            if text is None or label is None:
                self._pass_over(at, text, label)
                continue
            if label in counts:
                counts[label] += 1  # type: ignore[index]
            else:
                label = self._count(label, at)
                if not self._table.named and self._is_header([text, str(label)]) == 2:
                    self._captions.add(label)
            if not text or text.isspace():
                source.note("the text is empty.", at)
                self._captions.add(label)
            elif "\n" in text:
                self._look_for_rows(text, at)
            yield text, label
        if counts and text and _TOTAL.fullmatch(text):
            self._captions.add(label)

    def _pass_over(self, at: int, text: str | None, label: Any) -> None:
        if label is None and (tool := self._table.tool):
            self.source.note(f"skipped, having no accepted or agreed label in {tool}.", at)
            return
        lack = "text" if text is None else "label"
        self._incomplete = self._incomplete or (at, lack)
        self.source.note(f"skipped, having no {lack}.", at)

    def _count(self, label: str | tuple[str, ...], at: int) -> str | tuple[str, ...]:
        """A list of one label comes back as that label: it does not make a task multi-label."""
        for spelling in (label,) if isinstance(label, str) else label:
            self.counts[spelling] = self.counts.get(spelling, 0) + 1
            self._first_at.setdefault(spelling, at)
        if len(self.counts) > MAX_LABELS:
            raise self.source.error(
                f"more than the limit of {MAX_LABELS:,} different labels. "
                "Check --label-column, or pass --label-separator if labels are joined.",
                at,
            )
        if isinstance(label, str):
            return label
        self._listed.update(label)
        self.multi_label |= len(label) != 1
        return label[0] if len(label) == 1 else label

    def _look_for_rows(self, text: str, at: int) -> None:
        """Two stray quotes make one valid cell of the rows between them. Their labels show it."""
        if (delimiter := self._table.delimiter) and not self.source.options.get("quotes"):
            first, last = text.partition("\n")[0].rstrip("\r"), text.rpartition("\n")[2]
            ends = first.rsplit(delimiter, 1)[1:] + last.split(delimiter, 1)[:-1]
            if any(end in self.counts for end in ends):
                self.source.note(
                    "a quoted text seems to hold other rows; if so, pass --no-quotes.", at
                )

    def _drop_captions(self) -> None:
        """A title, a total or a late header has no real text, and a label of its own."""
        if self.multi_label or sum(self.counts.values()) < 10 or is_own_header(self._table.columns):
            return
        for label in [label for label in self.counts if label in self._captions]:
            if self.counts[label] == 1:
                self.unlabelled += self.counts.pop(label)
                self.source.note("skipped, being a caption or a total.", self._first_at[label])

    def settle(self) -> dict[str, Label]:
        """The label of each spelling. One that stands for no label, such as "nan", is left out."""
        source, first_at = self.source, self._first_at
        self._drop_captions()
        settled = {*self._listed, *as_list(self._options.get("keep_label"))}
        missing = [label for label in missing_labels(self.counts) if label not in settled]
        for label in missing:
            rows = self.counts.pop(label)
            self.unlabelled += rows
            source.note(
                f"Rows labelled {show(label)} are skipped as having no label: {rows:,}. "
                f"{flags(keep_label=label)} makes it a class."
            )
        refused = not self._options.get("skip_incomplete") and (self._incomplete or missing)
        # Joined labels come first: once they are split, an empty cell means "none of them".
        if self._labels.separator is None:
            whole = {label: first_at[label] for label in self.counts if label not in self._listed}
            refuse_joined(source, whole, " --skip-incomplete" if refused else "")
        if refused:
            at, lack = self._incomplete or (first_at[missing[0]], f"label, only {show(missing[0])}")
            advice = "Pass --skip-incomplete to leave such rows out"
            if missing:
                advice += f", or {flags(keep_label=missing)} for a class of that name"
            raise source.ask(f"the row has no {lack}. {advice}.", at, skip_incomplete=True)
        if not self.counts:
            raise source.error("no row has both a text and a label.")
        return self._labels.settle(source, self.counts)
