"""Tuned PyTorch: length buckets, and the faster of each pair of ways to do the same work."""

import copy
import math
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import optim

from tools.speed.data import Data, Rows
from tools.speed.settings import HELD_OUT, MOST_EPOCHS, PATIENCE, SIZES, THREADS, batch_size
from tools.speed.sides import torch_inputs as inputs
from tools.speed.sides.base import Side
from tools.speed.sides.torch_inputs import Ids, Tokenizer
from tools.speed.sides.torch_models import NETS

_RATE, _BERT_RATE, _BERT_HEAD_RATE, _BERT_EPOCHS = 1e-3, 1e-4, 5e-3, 3
#: Tokens in a batch when predicting; the faster is used.
_PREDICT_TOKENS = (4096, 16_384)


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


class TunedTorch(Side):
    def __init__(self, data: Data, scratch: Path) -> None:
        super().__init__(data, scratch)
        torch.set_flush_denormal(True)
        torch.set_num_threads(THREADS)
        torch.manual_seed(0)
        self.random = np.random.default_rng(0)
        self.predict_tokens = _PREDICT_TOKENS[0]
        #: The faster value of each switch, for each shape of embedding table.
        self.faster: dict[tuple[str, torch.Size], bool] = {}

    @cached_property
    def words(self) -> Tokenizer:
        return inputs.words(self.data)

    def build(self, name: str) -> None:
        self.name, size = name, SIZES[name]
        if name == "bert":
            self.tokenizer = inputs.pieces(self.data, size["preset"])
        else:
            self.tokenizer = inputs.characters(self.data) if name == "charcnn" else self.words
        found = {"words": self.tokenizer.size, "max_length": self.tokenizer.max_length}
        found |= {"classes": len(self.data.names), "learned": self.data.shape.chinese}
        self.model = NETS[name](size | found)
        for switch in self.model.switches:
            key = switch, self.model.table.weight.shape
            if key not in self.faster:
                self.faster[key] = self._trial(switch, True) < self._trial(switch, False)
                print(f"{self.data.folder.name}, {name}: {switch}={self.faster[key]}", flush=True)
            setattr(self.model, switch, self.faster[key])
        self._configure()

    def _trial(self, switch: str, value: bool) -> float:
        """The best of a few steps, or one step if that takes seconds."""
        setattr(self.model, switch, value)
        self._configure()
        rows, times = self.data.batches(self.name, 1), []
        while len(times) < 2 or (len(times) < 6 and sum(times) < 0.5):
            times.append(self.train(rows))
            if times[0] > 3:
                break
        return min(times)

    def _configure(self) -> None:
        net, is_bert = self.model, self.name == "bert"
        net.table.sparse = net.sparse
        net.to(memory_format=torch.channels_last if net.channels_last else torch.contiguous_format)
        head, sparse = list(net.head.parameters()), [net.table.weight] * net.sparse
        apart = {*head, *sparse}
        body = [
            weight for weight in net.parameters() if weight.requires_grad and weight not in apart
        ]
        rate, head_rate = (_BERT_RATE, _BERT_HEAD_RATE) if is_bert else (_RATE, _RATE)
        groups = [{"params": body}, {"params": head, "lr": head_rate}]
        self.optimizers = [optim.AdamW(groups, rate, weight_decay=0.01 * is_bert, fused=True)]
        self.optimizers += [optim.SparseAdam([table], rate) for table in sparse]
        self.schedules: list[optim.lr_scheduler.LRScheduler] = []

    def _encode(self, rows: Rows) -> tuple[Ids, torch.Tensor]:
        return self.tokenizer.encode(rows.texts), torch.from_numpy(self.data.columns(rows.labels))

    def _epoch(self, ids: Ids, y: torch.Tensor) -> None:
        self.model.train()
        for rows in inputs.buckets(ids, batch_size(self.name), self.random):
            self.model.backward(*inputs.pad(ids, rows), y[rows])
            for stepper in *self.optimizers, *self.schedules:
                stepper.step()
            self.model.zero_grad()

    def train(self, rows: Rows) -> float:
        return _seconds(self._epoch, *self._encode(rows))

    def finish(self, name: str) -> None:
        vars(self).pop("words", None)
        self.build(name)
        ids, y = self._encode(self.data.train)
        held, epochs = round(HELD_OUT * len(ids)), _BERT_EPOCHS if name == "bert" else MOST_EPOCHS
        if name == "bert":
            self._schedule(epochs * math.ceil((len(ids) - held) / batch_size(name)))
        lowest, best_epoch, best = math.inf, 0, None
        for epoch in range(epochs):
            self._epoch(ids[held:], y[held:])
            loss = torch.nn.functional.cross_entropy(self._logits(ids[:held]), y[:held]).item()
            if loss < lowest:
                lowest, best_epoch, best = loss, epoch, copy.deepcopy(self.model.state_dict())
            elif epoch - best_epoch >= PATIENCE:
                break
        self.model.load_state_dict(best)

    def _schedule(self, steps: int) -> None:
        for optimizer in self.optimizers:
            rates = [group["lr"] for group in optimizer.param_groups]
            cycle = optim.lr_scheduler.OneCycleLR(optimizer, rates, steps, cycle_momentum=False)
            self.schedules.append(cycle)

    @torch.inference_mode()
    def _logits(self, ids: Ids) -> torch.Tensor:
        self.model.eval()
        logits = torch.empty(len(ids), len(self.data.names))
        for rows in inputs.by_length(ids, self.predict_tokens):
            logits[rows] = self.model(*inputs.pad(ids, rows))
        return logits

    def labels(self, texts: list[str]) -> np.ndarray:
        return self.data.names[self._logits(self.tokenizer.encode(texts)).argmax(1).numpy()]

    def prepare_to_classify(self, texts: list[str]) -> None:
        ids, times = self.tokenizer.encode(texts), {}
        for tokens in _PREDICT_TOKENS:
            self.predict_tokens = tokens
            times[tokens] = _seconds(self._logits, ids)
        self.predict_tokens = min(times, key=times.__getitem__)

    def release(self) -> None:
        self.optimizers, self.schedules = [], []
        super().release()
