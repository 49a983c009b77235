"""Tuned PyTorch: length buckets, and the quickest of several ways to do the same work."""

import copy
import math
import traceback
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import optim

from keras_textclf.allocator import return_freed_memory
from tools.speed.data import is_chinese
from tools.speed.running import Measure, Run, seconds_of
from tools.speed.settings import HELD_OUT, MOST_HELD_OUT, NETWORKS, THREADS, batch_size
from tools.speed.sides import inputs
from tools.speed.sides.base import Classifier, Side, answering
from tools.speed.sides.inputs import Ids
from tools.speed.sides.torch_models import NETS, Net

Choice = dict[str, Any]
#: From padded ids and lengths to logits.
Forward = Callable[[np.ndarray, np.ndarray], np.ndarray]
_PATIENCE, _MOST_EPOCHS, _BERT_HEAD_RATE = 2, 40, 5e-3
#: Training is tuned on this many batches, as a sample of a run of this many epochs.
_TRIAL_BATCHES, _USUAL_EPOCHS = 5, 5
_PREDICT_TOKENS = (4096, 16_384)
EAGER, COMPILED, ONNX = "eager", "torch.compile", "onnxruntime"
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def choose(options: dict[str, Sequence[Any]], seconds: Callable[[Choice], float]) -> Choice:
    """Start from each option's first value, and keep each change that makes the work quicker."""
    choice = {name: values[0] for name, values in options.items()}
    best, failed = seconds(choice), []
    for name, values in options.items():
        for value in values[1:]:
            try:
                found = seconds(choice | {name: value})
            except Exception:
                traceback.print_exc()
                failed.append(value if isinstance(value, str) else name)
                continue
            print(choice, f"{best:.3g} s; with {name}={value}, {found:.3g} s", flush=True)
            if found < best:
                choice[name], best = value, found
    return choice | {"failed": failed}


def describe(choice: Choice) -> str:
    chosen = [name for name, value in choice.items() if value is True]
    return ", ".join([choice["runtime"], *chosen, *(f"{way} failed" for way in choice["failed"])])


def _set_up(net: Net, choice: Choice) -> None:
    for switch in net.switches:
        setattr(net, switch, choice.get(switch, False))
    net.table.sparse = net.sparse
    net.to(memory_format=torch.channels_last if net.channels_last else torch.contiguous_format)
    vars(net).pop("logits", None)
    if choice["runtime"] == COMPILED:
        net.logits = torch.compile(net.logits, dynamic=True)


def tensors(*arrays: np.ndarray) -> tuple[torch.Tensor, ...]:
    return tuple(torch.from_numpy(array).to(_DEVICE, non_blocking=True) for array in arrays)


def _autocast(choice: Choice) -> torch.autocast:
    return torch.autocast(_DEVICE, torch.bfloat16, enabled=choice.get("bfloat16", False))


class TunedTorch(Side):
    def build(self) -> None:
        name, (texts, labels) = self.run.model, self.run.train
        torch.set_flush_denormal(True)
        torch.set_num_threads(THREADS)
        torch.manual_seed(self.run.seed)
        self.random = np.random.default_rng(self.run.seed)
        if name == "bert":
            self.tokenizer = inputs.pieces(NETWORKS[name]["preset"])
        else:
            self.tokenizer = (inputs.characters if name == "charcnn" else inputs.words)(texts)
        self.names, self.y = np.unique(labels, return_inverse=True)
        found = {"words": self.tokenizer.size, "classes": len(self.names)}
        self.net = NETS[name](NETWORKS[name] | found | {"chinese": is_chinese(texts)}).to(_DEVICE)
        self._session = cache(self._onnx_session)

    def _steppers(self, steps: int) -> list[Any]:
        """The optimizers, and their schedules for epochs of this many steps."""
        net, is_bert = self.net, self.run.model == "bert"
        head, sparse = list(net.head.parameters()), [net.table.weight] * net.sparse
        apart = {*head, *sparse}
        body = [w for w in net.parameters() if w.requires_grad and w not in apart]
        rate = net.rate * (min(len(self.names), 100) / 2) ** net.label_power
        groups = [{"params": body}, {"params": head, "lr": _BERT_HEAD_RATE if is_bert else rate}]
        optimizers = [optim.Adam(groups, rate, fused=True)]
        optimizers += [optim.SparseAdam([table], rate) for table in sparse]
        if not net.epochs:
            return optimizers
        cycle = partial(optim.lr_scheduler.OneCycleLR, cycle_momentum=False)
        return optimizers + [
            cycle(one, [group["lr"] for group in one.param_groups], net.epochs * steps)
            for one in optimizers
        ]

    def _start(self, ids: Ids, used: int) -> None:
        """Set the starting weights, knowing every text and the labels of the first `used`."""

    def _backward(self, rows: np.ndarray, padded: np.ndarray, lengths: np.ndarray) -> None:
        self.net.backward(*tensors(padded, lengths, self.y[rows]))

    def _train(self, ids: Ids, batches: list[np.ndarray], steppers: list, choice: Choice) -> None:
        self.net.train()
        for rows in batches:
            with _autocast(choice):
                self._backward(rows, *inputs.pad(ids, rows))
            for stepper in steppers:
                stepper.step()
            self.net.zero_grad()
        torch.get_device_module(_DEVICE).synchronize()

    @classmethod
    def tune(cls, run: Run) -> Measure:
        """The quickest way to train. A compilation counts as it would with a warm disk cache."""
        side = cls(run)
        side.build()
        ids = side.tokenizer.encode(run.train.texts)
        epoch = inputs.buckets(ids, batch_size(run.model), side.random)
        epoch.sort(key=lambda rows: len(ids[rows[-1]]))
        places = (np.arange(_TRIAL_BATCHES) + 0.5) * len(epoch) / _TRIAL_BATCHES
        sample = [epoch[int(place)] for place in places]
        samples = (side.net.epochs or _USUAL_EPOCHS) * len(epoch) / len(sample)
        least = math.inf

        def seconds(choice: Choice) -> float:
            nonlocal least
            _set_up(side.net, choice)
            trial = partial(seconds_of, side._train, ids, sample, side._steppers(10**6), choice)
            total = samples * min(trial() for _ in range(3))
            if choice["runtime"] == COMPILED and total < least:
                torch.compiler.reset()
                total += trial()
            least = min(least, total)
            return total

        options = dict.fromkeys([*side.net.switches, "bfloat16"], (False, True))
        return choose(options | {"runtime": (EAGER, COMPILED)}, seconds)

    def fit(self, after_epoch: Callable[[], None]) -> None:
        net, choice, size = self.net, self.run.choice, batch_size(self.run.model)
        _set_up(net, choice)
        ids = self.tokenizer.encode(self.run.train.texts)
        used = len(ids) - min(round(HELD_OUT * len(ids)), MOST_HELD_OUT)
        self._start(ids, used)
        steppers = self._steppers(math.ceil(used / size))
        return_freed_memory()
        lowest, best_epoch, best = math.inf, 0, None
        for epoch in range(net.epochs or _MOST_EPOCHS):
            self._train(ids, inputs.buckets(ids[:used], size, self.random), steppers, choice)
            logits = self._logits(ids[used:], *self._while_training())
            loss = torch.nn.functional.cross_entropy(*tensors(logits, self.y[used:])).item()
            after_epoch()
            if loss < lowest:
                lowest, best_epoch, best = loss, epoch, copy.deepcopy(net.state_dict())
            elif not net.epochs and epoch - best_epoch >= _PATIENCE:
                break
        net.load_state_dict(best)

    def _while_training(self) -> tuple[Forward, int]:
        """How to predict between epochs, where another compilation would not pay."""
        forward = self._forward(self.net, self.run.choice)
        return torch.compiler.set_stance("force_eager")(forward), _PREDICT_TOKENS[0]

    def _forward(self, net: Net, choice: Choice) -> Forward:
        @torch.no_grad()
        def forward(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            with _autocast(choice):
                return net(*tensors(ids, lengths)).cpu().numpy()

        net.eval()
        return forward

    def _onnx_session(self) -> Forward:
        import onnxruntime

        def forward(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            given = {"ids": ids, "lengths": lengths}
            return session.run(None, {name: given[name] for name in names})[0]

        path, ids = str(self.run.scratch / "net.onnx"), self.tokenizer.encode(self.run.test.texts)
        _set_up(self.net, {"runtime": EAGER})
        axes = {"ids": {0: "batch", 1: "time"}, "lengths": {0: "batch"}}
        example = tensors(*inputs.pad(ids, range(2)))
        settings = {"input_names": list(axes), "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(self.net.eval(), example, path, **settings)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = onnxruntime.InferenceSession(path, options)
        names = [given.name for given in session.get_inputs()]
        other = inputs.pad(ids, range(2, 9))
        np.testing.assert_allclose(forward(*other), self._forward(self.net, {})(*other), atol=1e-3)
        return forward

    def _logits(self, ids: Ids, forward: Forward, tokens: int) -> np.ndarray:
        logits = np.empty((len(ids), len(self.names)), np.float32)
        for rows in inputs.by_length(ids, tokens):
            logits[rows] = forward(*inputs.pad(ids, rows))
        return logits

    def _labels(self, forward: Forward, tokens: int, texts: list[str]) -> np.ndarray:
        return self.names[self._logits(self.tokenizer.encode(texts), forward, tokens).argmax(1)]

    def classify(self, texts: list[str]) -> np.ndarray:
        return self._labels(*self._while_training(), texts)

    def quickest(self, requests: list[list[str]]) -> tuple[Classifier, str]:
        def classifier(choice: Choice) -> Classifier:
            _set_up(self.net, choice)
            is_onnx = choice["runtime"] == ONNX
            forward = self._session() if is_onnx else self._forward(self.net, choice)
            return partial(self._labels, forward, choice["tokens"])

        def seconds(choice: Choice) -> float:
            classify = classifier(choice)
            return min(answering(classify, requests) for _ in range(3))

        switches = [switch for switch in self.net.switches if switch != "sparse"]
        options = dict.fromkeys([*switches, "bfloat16"], (False, True))
        options["tokens"] = _PREDICT_TOKENS if len(requests[0]) > 1 else _PREDICT_TOKENS[:1]
        choice = choose(options | {"runtime": (EAGER, COMPILED, ONNX)}, seconds)
        if choice["runtime"] == ONNX:
            choice |= dict.fromkeys([*switches, "bfloat16"], False)
        return classifier(choice), describe(choice)

    def save_weights(self, path: Path) -> None:
        torch.save(self.net.state_dict(), path)

    def load_weights(self, path: Path) -> None:
        self.net.load_state_dict(torch.load(path))

    @classmethod
    def time_training(cls, run: Run) -> Measure:
        return super().time_training(run) | {"choice": describe(run.choice)}
