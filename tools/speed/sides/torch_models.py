"""Our architectures in PyTorch, layer for layer. Each maps padded ids and lengths to logits."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as fn
from torch.nn.utils import rnn

Size = dict[str, Any]


def keep_of(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(x.shape[1]) < lengths[:, None]


def mean_over_time(x: Tensor, lengths: Tensor) -> Tensor:
    return ((keep_of(x, lengths) / lengths[:, None])[:, None] @ x)[:, 0]


class Net(nn.Module):
    """`size` is the builder's options, plus `words`, `classes` and `max_length`."""

    #: Boolean attributes that change the speed and not the architecture. Both values are tried.
    switches: ClassVar[tuple[str, ...]] = ("sparse",)
    sparse = packed = channels_last = False
    word_dropout = 0.1

    def __init__(self, size: Size, width: int, table: nn.Embedding | None = None) -> None:
        super().__init__()
        if table is None:
            table = nn.Embedding(size["words"], size["embedding_dim"], padding_idx=0)
            table.weight.data *= 0.05
        self.size, self.table = size, table
        self.head = nn.Sequential(nn.Dropout(size["dropout"]), nn.Linear(width, size["classes"]))

    def lookup(self, ids: Tensor) -> Tensor:
        return self.table(ids)

    def embed(self, ids: Tensor) -> Tensor:
        if self.training:
            ids = ids.masked_fill((torch.rand(ids.shape) < self.word_dropout) & (ids > 0), 1)
        return fn.dropout(self.lookup(ids), self.size.get("embedding_dropout", 0), self.training)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.encode(self.embed(ids), lengths))

    def backward(self, ids: Tensor, lengths: Tensor, y: Tensor) -> None:
        fn.cross_entropy(self(ids, lengths), y).backward()

    def as_image(self, x: Tensor) -> Tensor:
        """[batch, dim, 1, time]. Unlike 1-D ones, 2-D convolutions can keep the channels last."""
        x = x[:, None].permute(0, 3, 1, 2)
        return x if self.channels_last else x.contiguous()


def convolution(inputs: int, filters: int, width: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, filters, (1, width), padding=(0, width // 2))


class TextCNN(Net):
    switches = ("channels_last", "sparse")

    def __init__(self, size: Size) -> None:
        super().__init__(size, size["filters"] * len(size["kernel_sizes"]))
        self.convolutions = nn.ModuleList(
            convolution(size["embedding_dim"], size["filters"], k) for k in size["kernel_sizes"]
        )

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        x = self.as_image(x)
        pooled = [fn.adaptive_max_pool2d(conv(x), 1) for conv in self.convolutions]
        return torch.cat(pooled, 1).flatten(1).relu()


class CharCNN(Net):
    switches = ("channels_last",)
    word_dropout = 0.05
    stages = ((7, 3), (7, 3), (3, 1), (3, 1), (3, 1), (3, 3))

    def __init__(self, size: Size) -> None:
        filters, units, words = size["filters"], size["units"], size["words"]
        one_hot = None if size["learned"] else nn.Embedding.from_pretrained(torch.eye(words)[:, 2:])
        super().__init__(size, units, one_hot)
        self.length = -(-size["max_length"] // 27)
        self.convolutions, inputs = nn.Sequential(), self.table.embedding_dim
        for width, pool in self.stages:
            pooling = [nn.MaxPool2d((1, pool), ceil_mode=True)] * (pool > 1)
            self.convolutions.extend([convolution(inputs, filters, width), *pooling, nn.ReLU()])
            inputs = filters
        self.dense = nn.Sequential(
            *(nn.Linear(self.length * filters, units), nn.ReLU(), nn.Dropout(size["dropout"])),
            *(nn.Linear(units, units), nn.ReLU()),
        )
        for layer in *self.convolutions, *self.dense:
            if hasattr(layer, "weight"):
                nn.init.kaiming_uniform_(layer.weight)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        x = self.convolutions(self.as_image(x))
        return self.dense(fn.pad(x, (0, self.length - x.shape[-1])).flatten(1))


class BiLSTM(Net):
    switches = ("packed", "sparse")

    def __init__(self, size: Size, width: int | None = None) -> None:
        super().__init__(size, width or 2 * size["units"])
        self.lstm = nn.LSTM(
            size["embedding_dim"], size["units"], batch_first=True, bidirectional=True
        )

    def states(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """Of the two directions. Unpacked, the backward one starts in a bucket's little padding."""
        if not self.packed:
            return self.lstm(x)[0].chunk(2, -1)
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        return rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0].chunk(2, -1)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        forward, backward = self.states(x, lengths)
        return torch.cat([forward[torch.arange(len(x)), lengths - 1], backward[:, 0]], 1)


class Attention(BiLSTM):
    def __init__(self, size: Size) -> None:
        super().__init__(size, size["units"])
        self.query = nn.Parameter(torch.zeros(size["units"]))

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        states = torch.add(*self.states(x, lengths))
        scores = (states.tanh() @ self.query).masked_fill(~keep_of(x, lengths), -1e4)
        return (scores.softmax(1)[:, None] @ states)[:, 0].tanh()


class RCNN(BiLSTM):
    def __init__(self, size: Size) -> None:
        super().__init__(size, size["filters"])
        self.project = nn.Linear(2 * size["units"] + size["embedding_dim"], size["filters"])

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        forward, backward = self.states(x, lengths)
        left, right = fn.pad(forward, (0, 0, 1, -1)), fn.pad(backward, (0, 0, -1, 1))
        projected = self.project(torch.cat([left, x, right], -1))
        image = projected[:, None].permute(0, 3, 1, 2)
        return fn.adaptive_max_pool2d(image, 1).flatten(1).tanh()


class Adversarial(BiLSTM):
    #: Steps between renewals of the table's statistics, and how many of its rows they come from.
    renewal, counted = 50, 30_000
    steps = 0

    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.register_buffer("mean", torch.zeros(size["embedding_dim"]))
        self.register_buffer("scale", torch.ones(size["embedding_dim"]))

    def lookup(self, ids: Tensor) -> Tensor:
        return (self.table(ids) - self.mean) * self.scale

    @torch.no_grad()
    def renew(self) -> None:
        rows = self.table.weight[2 : self.counted]
        share = 1 / torch.arange(1, len(rows) + 1)  # Ids are ranks, so this is Zipf's law.
        share /= share.sum()
        self.mean = share @ rows
        self.scale = (share @ rows.square() - self.mean.square() + 1e-6).rsqrt()

    def backward(self, ids: Tensor, lengths: Tensor, y: Tensor) -> None:
        if self.steps % self.renewal == 0:
            self.renew()
        self.steps += 1
        embedded = self.embed(ids)
        x = embedded.detach().requires_grad_()
        fn.cross_entropy(self.head(self.encode(x, lengths)), y).backward()
        slope = x.grad * keep_of(x, lengths)[..., None]
        shift = self.size["epsilon"] * fn.normalize(slope.flatten(1), eps=1e-20).view_as(x)
        fn.cross_entropy(self.head(self.encode(x + shift, lengths)), y).backward()
        embedded.backward(x.grad)


class Block(nn.Module):
    """Normalises first, and drops out only what each sublayer adds."""

    def __init__(self, dim: int, heads: int, units: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(dropout)
        self.qkv = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 3 * dim))
        self.merge = nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, units), nn.ReLU(), nn.Linear(units, dim)
        )

    def forward(self, x: Tensor, keep: Tensor) -> Tensor:
        qkv = self.qkv(x).unflatten(-1, (3 * self.heads, -1)).transpose(1, 2).chunk(3, 1)
        mixed = fn.scaled_dot_product_attention(*qkv, attn_mask=keep[:, None, None])
        x = x + self.drop(self.merge(mixed.transpose(1, 2).flatten(2)))
        return x + self.drop(self.feed_forward(x))


class Transformer(Net):
    def __init__(self, size: Size) -> None:
        dim = size["embedding_dim"]
        super().__init__(size, dim)
        block = dim, size["heads"], size["units"], size["dropout"] / 3
        self.blocks = nn.ModuleList(Block(*block) for _ in range(size["layers"]))
        self.norm = nn.LayerNorm(dim)
        angles = torch.arange(size["max_length"])[:, None] / 1e4 ** (torch.arange(0, dim, 2) / dim)
        self.positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        keep = keep_of(x, lengths)
        x = torch.add(self.positions[: x.shape[1]], x, alpha=x.shape[2] ** 0.5)
        for block in self.blocks:
            x = block(x, keep)
        return self.norm(mean_over_time(x, lengths))


class Bert(Net):
    def __init__(self, size: Size) -> None:
        from transformers import AutoModel

        encoder = AutoModel.from_pretrained(
            size["preset"].removeprefix("hf://"),
            add_pooling_layer=False,
            hidden_dropout_prob=size["dropout"],
            attention_probs_dropout_prob=size["dropout"],
        )
        width, table = encoder.config.hidden_size, encoder.get_input_embeddings()
        super().__init__(size | {"dropout": 0.0}, width, table)
        self.encoder = encoder

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        states = self.encoder(ids, attention_mask=keep_of(ids, lengths)).last_hidden_state
        return self.head(mean_over_time(states, lengths))


NETS: dict[str, type[Net]] = {
    "textcnn": TextCNN,
    "bilstm": BiLSTM,
    "bilstm_attention": Attention,
    "rcnn": RCNN,
    "charcnn": CharCNN,
    "adversarial_lstm": Adversarial,
    "transformer": Transformer,
    "bert": Bert,
}
