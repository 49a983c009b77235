"""One pass over a labelled file, giving each row's text and the spelling of its label."""

from collections.abc import Iterator

from keras_textclf.data.readers.columns import choose_labels, choose_text
from keras_textclf.data.readers.formats import open_table
from keras_textclf.data.readers.label_cells import BadLabel, Label, LabelReader
from keras_textclf.data.readers.limits import MAX_LABELS
from keras_textclf.data.readers.options import DatasetOptions, as_list
from keras_textclf.data.readers.source import Source
from keras_textclf.data.readers.texts import rows_with_text
from keras_textclf.files import PathLike


class Pairs:
    """Iterate once, then call `settle` for the labels that the spellings stand for."""

    def __init__(self, path: PathLike, options: DatasetOptions) -> None:
        self.source = source = Source(path, options)
        self._table = table = open_table(source, labelled=True)
        if table.empty:
            raise source.error("there are no rows.")
        asked = as_list(options.get("label_column"))
        self._text = choose_text(source, table, asked)
        label = {i: table.columns[i] for i in choose_labels(source, table, asked, self._text)}
        self.text_columns = [table.columns[i] for i in self._text]
        self.label_columns = list(label.values())
        self.multi_label = False
        self._labels = LabelReader(label, options.get("label_separator"))
        self._skip = options.get("skip_incomplete")
        self.counts: dict[str, int] = {}
        self._first_at: dict[str, int] = {}
        self._incomplete: tuple[int, str] | None = None

    def __iter__(self) -> Iterator[tuple[str, str | tuple[str, ...]]]:
        source, counts, spell = self.source, self.counts, self._labels.spell
        for at, text, cells in rows_with_text(source, self._table, self._text):
            try:
                label = spell(cells)
            except BadLabel as error:
                raise source.error(str(error), at) from None
            if text is None or label is None:
                lack = "text" if text is None else "label"
                self._incomplete = self._incomplete or (at, lack)
                source.note(f"skipped, having no {lack}.", at)
                continue
            if label in counts:
                counts[label] += 1  # type: ignore[index]
            else:
                self._count(label, at)
            if not text or text.isspace():
                source.note("the text is empty.", at)
            elif "\n" in text:
                self._look_for_rows(text, at)
            yield text, label

    def _count(self, label: str | tuple[str, ...], at: int) -> None:
        self.multi_label |= isinstance(label, tuple)
        for spelling in (label,) if isinstance(label, str) else label:
            self.counts[spelling] = self.counts.get(spelling, 0) + 1
            self._first_at.setdefault(spelling, at)
        if len(self.counts) > MAX_LABELS:
            raise self.source.error(
                f"more than the limit of {MAX_LABELS:,} different labels. "
                "Check --label-column, or pass --label-separator if labels are joined.",
                at,
            )

    def _look_for_rows(self, text: str, at: int) -> None:
        """Two stray quotes make one valid cell of the rows between them. Their labels show it."""
        if (delimiter := self._table.delimiter) and not self.source.options.get("quotes"):
            first, last = text.partition("\n")[0].rstrip("\r"), text.rpartition("\n")[2]
            ends = first.rsplit(delimiter, 1)[1:] + last.split(delimiter, 1)[:-1]
            if any(end in self.counts for end in ends):
                self.source.note(
                    "a quoted text seems to hold other rows; if so, pass --no-quotes.", at
                )

    def settle(self) -> dict[str, Label]:
        # Joined labels come first: once they are split, an empty cell means "none of them".
        labels = self._labels.settle(self.source, self.counts, self._first_at)
        if self._incomplete and not self._skip:
            at, lack = self._incomplete
            raise self.source.error(
                f"the row has no {lack}. Pass --skip-incomplete to leave such rows out.", at
            )
        if not labels:
            raise self.source.error("no row has both a text and a label.")
        return labels
