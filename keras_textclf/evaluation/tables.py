"""Results that are a table: in a notebook, and in pandas."""

import html
from typing import Any

from keras_textclf.evaluation.terminal import printable

_SHOWN_ROWS = 60


class Tabular:
    """A base for a result with a main table."""

    def records(self) -> list[dict[str, Any]]:
        """The table, as a dict of plain values for each row."""
        raise NotImplementedError

    def _caption(self) -> str:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The table as a `pandas.DataFrame`."""
        import pandas

        return pandas.DataFrame(self.records())

    def _repr_html_(self) -> str:
        records = self.records()
        head = _row("th", records[0]) if records else ""
        body = "".join(_row("td", record.values()) for record in records[:_SHOWN_ROWS])
        hidden = len(records) - _SHOWN_ROWS
        more = f"<p>And {hidden:,} more rows.</p>" if hidden > 0 else ""
        return f"<p>{_cell(self._caption())}</p><table>{head}{body}</table>{more}"


def _row(tag: str, values: Any) -> str:
    return "<tr>" + "".join(f"<{tag}>{_cell(value)}</{tag}>" for value in values) + "</tr>"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    # A notebook would typeset what stands between two dollar signs.
    return "" if value is None else html.escape(printable(value)).replace("$", "<span>$</span>")
