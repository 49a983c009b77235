"""The table in which `auto_train` and `compare` report what they tried."""

from dataclasses import asdict, dataclass
from typing import Any

from keras_textclf.evaluation.tables import Tabular
from keras_textclf.evaluation.terminal import format_table, printable
from keras_textclf.transform.sizes import format_size


@dataclass
class Entry:
    """One model. If it has no `score` it did not train, and `note` says why."""

    name: str
    #: The leaderboard's metric on `rows` held-out rows, with its 95% interval, and the log loss.
    score: float | None = None
    interval: tuple[float, float] | None = None
    loss: float | None = None
    rows: int = 0
    test_score: float | None = None
    #: The standard deviation over seeds of the test score or, without one, of `score`.
    seed_deviation: float | None = None
    #: To build and train it once, and to classify one text in Python.
    seconds: float = 0.0
    latency_ms: float = 0.0
    #: Bytes of its TFLite file.
    size: int = 0
    size_is_estimate: bool = True
    note: str = ""

    def cells(self) -> dict[str, str]:
        low, high = self.interval or (0, 0)
        return {
            "95% interval": f"{100 * low:.1f}-{100 * high:.1f}",
            "log loss": f"{self.loss:.3f}",
            "rows": f"{self.rows:,}",
            "test": "" if self.test_score is None else f"{100 * self.test_score:.1f}",
            "seed sd": "" if self.seed_deviation is None else f"{100 * self.seed_deviation:.1f}",
            "training": f"{self.seconds:.1f} s",
            "latency": f"{self.latency_ms:.1f} ms",
            "TFLite": ("~" if self.size_is_estimate else "") + format_size(self.size),
        }


@dataclass
class Leaderboard(Tabular):
    """`entries` are kept in order of `score`, the best first."""

    entries: list[Entry]
    #: "accuracy", or "macro_f1" for multi-label data.
    metric: str
    seconds: float
    #: The name of the entry that `auto_train` returned.
    chosen: str | None = None
    #: Whether the sizes are those of int8 files, pruned to `max_size`.
    quantize: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        self.entries.sort(key=lambda e: (e.score is None, -(e.score or 0), e.loss or 0))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def records(self) -> list[dict[str, Any]]:
        return [asdict(entry) for entry in self.entries]

    def _caption(self) -> str:
        chosen = f" Chosen: {self.chosen}." if self.chosen else ""
        return f"The score is {self.metric} on held-out rows.{chosen} {self.note}"

    def __str__(self) -> str:
        scored = [entry for entry in self.entries if entry.score is not None]
        rows = [
            {
                "model": f"{entry.name} *" if entry.name == self.chosen else entry.name,
                self.metric: f"{100 * (entry.score or 0):.1f}",
                **entry.cells(),
            }
            for entry in scored
        ]
        columns = [name for name in rows[0] if any(row[name] for row in rows)] if rows else []
        lines = [format_table([columns, *([row[name] for name in columns] for row in rows)])]
        legend = [
            "* chosen." if self.chosen is not None else "",
            "~ estimated from the weights." if any(e.size_is_estimate for e in scored) else "",
            "Sizes are with quantize=True." if self.quantize else "",
            self.note,
        ]
        lines.append(" ".join(filter(None, legend)))
        lines += [printable(f"{entry.name}: {entry.note}") for entry in self.entries if entry.note]
        return "\n".join(filter(None, lines))
