"""Our architectures in PyTorch, layer for layer. Each maps padded ids and lengths to logits."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as fn
from torch.nn.utils import rnn

from tools.speed.settings import MOST_TOKENS

Size = dict[str, Any]


def keep_of(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(x.shape[1], device=x.device) < lengths[:, None]


def mean_over_time(x: Tensor, lengths: Tensor) -> Tensor:
    return ((keep_of(x, lengths) / lengths[:, None])[:, None] @ x)[:, 0]


def max_over_time(image: Tensor) -> Tensor:
    return fn.adaptive_max_pool2d(image, 1).flatten(1)


class Net(nn.Module):
    """`size` is the builder's options, plus `words`, `classes` and `chinese`."""

    #: Boolean attributes that change the speed and not the architecture. Both values are tried.
    switches: ClassVar[tuple[str, ...]] = ("sparse",)
    sparse = packed = channels_last = False
    scale, word_dropout, label_smoothing = 0.05, 0.1, 0.1
    #: How many times as large as `scale` the vectors are when they start as ours do.
    start_gain = 1.0
    #: Adam's rate for two labels. Like ours, it grows with this power of their number.
    rate, label_power = 2e-3, 0.25
    #: If given, the rate makes one cycle over this many epochs. Otherwise training stops early.
    epochs: int | None = None
    #: What to add to the vectors of the training batch at hand.
    offsets: Tensor | None = None

    def __init__(self, size: Size, width: int, table: nn.Embedding | None = None) -> None:
        super().__init__()
        if table is None:
            table = nn.Embedding(size["words"], size["embedding_dim"], padding_idx=0)
            table.weight.data *= self.scale
        self.size, self.table = size, table
        self.head = nn.Sequential(nn.Dropout(size["dropout"]), nn.Linear(width, size["classes"]))

    def lookup(self, ids: Tensor) -> Tensor:
        if self.training and self.word_dropout:
            draws = torch.rand(ids.shape, device=ids.device)
            ids = ids.masked_fill((draws < self.word_dropout) & (ids > 0), 1)
        if self.training and self.offsets is not None:
            return self.table(ids) + self.offsets * (ids > 1)[..., None]
        return self.table(ids)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        raise NotImplementedError

    def logits(self, x: Tensor, lengths: Tensor) -> Tensor:
        """All that follows the lookup, whose sparse gradient `torch.compile` cannot take."""
        x = fn.dropout(x, self.size.get("embedding_dropout", 0), self.training)
        return self.head(self.encode(x, lengths)).float()

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        return self.logits(self.lookup(ids), lengths)

    def loss(self, x: Tensor, lengths: Tensor, y: Tensor) -> Tensor:
        return fn.cross_entropy(self.logits(x, lengths), y, label_smoothing=self.label_smoothing)

    def backward(self, ids: Tensor, lengths: Tensor, y: Tensor) -> None:
        self.loss(self.lookup(ids), lengths, y).backward()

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
        return torch.cat([max_over_time(conv(x)) for conv in self.convolutions], 1).relu()


class CharCNN(Net):
    """The light network: a way round all layers but the first, and maxima for the flattening."""

    switches = ("channels_last",)
    word_dropout, epochs, deep_weight = 0, 8, 0.05

    def __init__(self, size: Size) -> None:
        filters, narrow, units = size["filters"], size["filters"] // 8, size["units"]
        table = None
        if size["chinese"]:
            size = size | {"embedding_dropout": size["dropout"]}
        else:
            table = nn.Embedding.from_pretrained(4 * torch.eye(size["words"])[:, 2:].contiguous())
        super().__init__(size | {"dropout": 0.0}, filters + narrow, table)
        self.first = convolution(self.table.embedding_dim, filters, 7)
        self.second = convolution(filters, narrow, 7)
        self.rest = nn.ModuleList(convolution(narrow, narrow, 3) for _ in range(4))
        for conv, gain in (self.first, 0.15), *((deep, 0.3) for deep in (self.second, *self.rest)):
            nn.init.kaiming_uniform_(conv.weight).data.mul_(gain)
            nn.init.zeros_(conv.bias)
        self.drop = nn.Dropout(size["dropout"])
        self.dense = nn.Sequential(
            *(nn.Linear(filters + narrow, units), nn.ReLU(), self.drop),
            *(nn.Linear(units, filters + narrow), nn.ReLU()),
        )

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        shallow = fn.max_pool2d(self.first(self.as_image(x)), (1, 3), padding=(0, 1)).relu()
        deep = fn.max_pool2d(self.second(shallow), (1, 3), padding=(0, 1)).relu()
        for conv in self.rest:
            deep = deep + conv(deep).relu()
        maxima = max_over_time(shallow), self.deep_weight * max_over_time(deep)
        vector = self.drop(torch.cat(maxima, 1))
        return vector + self.deep_weight * self.dense(vector)


class BiLSTM(Net):
    switches = ("packed", "sparse")
    start_gain = 4.0

    def __init__(self, size: Size, width: int | None = None) -> None:
        units, layers = size["units"], size.get("layers", 1)
        super().__init__(size, width or 2 * units * layers)
        self.lstms = nn.ModuleList(
            nn.LSTM(inputs, units, batch_first=True, bidirectional=True)
            for inputs in [size["embedding_dim"], *[2 * units] * (layers - 1)]
        )

    def states(self, x: Tensor, lengths: Tensor, layer: int = 0) -> Tensor:
        """Of both directions. Unpacked, the backward one starts in a bucket's little padding."""
        if not self.packed:
            return self.lstms[layer](x)[0]
        packed = rnn.pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
        return rnn.pad_packed_sequence(self.lstms[layer](packed)[0], batch_first=True)[0]

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        maxima = []
        for layer in range(len(self.lstms)):
            x = self.states(x, lengths, layer)
            maxima.append(max_over_time(x[:, None].permute(0, 3, 1, 2)))
        return torch.cat(maxima, 1).relu()


class Attention(BiLSTM):
    def __init__(self, size: Size) -> None:
        super().__init__(size, size["units"])
        self.query = nn.Parameter(torch.zeros(size["units"]))

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        states = torch.add(*self.states(x, lengths).chunk(2, -1))
        scores = (states.tanh() @ self.query).masked_fill(~keep_of(x, lengths), -1e4)
        return (scores.softmax(1)[:, None] @ states)[:, 0].tanh()


class RCNN(BiLSTM):
    start_gain = 1.0

    def __init__(self, size: Size) -> None:
        super().__init__(size, size["filters"])
        self.project = nn.Linear(2 * size["units"] + size["embedding_dim"], size["filters"])

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        forward, backward = self.states(x, lengths).chunk(2, -1)
        left, right = fn.pad(forward, (0, 0, 1, -1)), fn.pad(backward, (0, 0, -1, 1))
        projected = self.project(torch.cat([left, x, right], -1))
        return max_over_time(projected[:, None].permute(0, 3, 1, 2)).tanh()


class Adversarial(BiLSTM):
    #: Steps between renewals of the table's statistics, and how many of its rows they come from.
    renewal, counted = 50, 30_000
    scale, start_gain, rate, steps = 0.02, 1.0, 3e-3, 0

    def __init__(self, size: Size) -> None:
        super().__init__(size | {"embedding_dropout": 0}, 4 * size["units"])
        self.embedding_dropout = size["embedding_dropout"]  # Drawn once for both passes.
        self.register_buffer("mean", torch.zeros(size["embedding_dim"]))
        self.register_buffer("gain", torch.ones(size["embedding_dim"]))

    def lookup(self, ids: Tensor) -> Tensor:
        return (super().lookup(ids) - self.mean) * self.gain

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        states = self.states(x, lengths)
        forward, backward = states.chunk(2, -1)
        last = (lengths - 1)[:, None, None].expand(-1, 1, self.size["units"])
        ends = forward.gather(1, last)[:, 0], backward[:, 0]
        return torch.cat([*ends, mean_over_time(states, lengths)], 1)

    @torch.no_grad()
    def renew(self) -> None:
        rows = self.table.weight[2 : self.counted]
        # Ids are ranks, so this is Zipf's law.
        share = 1 / torch.arange(1, len(rows) + 1, device=rows.device)
        share /= share.sum()
        self.mean = share @ rows
        self.gain = (share @ rows.square() - self.mean.square() + 1e-6).rsqrt()

    def backward(self, ids: Tensor, lengths: Tensor, y: Tensor) -> None:
        if self.steps % self.renewal == 0:
            self.renew()
        self.steps += 1
        embedded = fn.dropout(self.lookup(ids), self.embedding_dropout)
        x = embedded.detach().requires_grad_()
        self.loss(x, lengths, y).backward()
        slope = x.grad * keep_of(x, lengths)[..., None]
        shift = self.size["epsilon"] * fn.normalize(slope.flatten(1), eps=1e-20).view_as(x)
        self.loss(x + shift, lengths, y).backward()
        embedded.backward(x.grad)


class Block(nn.Module):
    """Normalises last, and drops out only what each sublayer adds."""

    def __init__(self, dim: int, heads: int, units: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(dropout)
        self.qkv, self.merge = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(nn.Linear(dim, units), nn.ReLU(), nn.Linear(units, dim))
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(2))

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        qkv = self.qkv(x).unflatten(-1, (3 * self.heads, -1)).transpose(1, 2).chunk(3, 1)
        mixed = fn.scaled_dot_product_attention(*qkv, attn_mask=bias.to(qkv[0].dtype))
        x = self.norms[0](x + self.drop(self.merge(mixed.transpose(1, 2).flatten(2))))
        return self.norms[1](x + self.drop(self.feed_forward(x)))


class Transformer(Net):
    switches = ("channels_last", "sparse")
    rate, gain, start_gain = 1e-3, 7.0, 0.5

    def __init__(self, size: Size) -> None:
        dim = size["embedding_dim"]
        super().__init__(size, dim)
        block = dim, size["heads"], size["units"], size["dropout"] / 4
        self.blocks = nn.ModuleList(Block(*block) for _ in range(size["layers"]))
        self.norm = nn.LayerNorm(dim)
        places = torch.arange(float(MOST_TOKENS)).expand(MOST_TOKENS, -1)
        ahead = places - places.T
        costs = [2 * (ahead + 1).abs(), 2 * (ahead - 1).abs(), 0.7 * places, 0 * places]
        of_heads = [costs[head % len(costs)] for head in range(size["heads"])]
        self.register_buffer("costs", torch.stack(of_heads), persistent=False)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        keep, width = keep_of(x, lengths), x.shape[1]
        bias = torch.where(keep[:, None, None], -self.costs[:, :width, :width], -3e4)
        x = x * self.gain
        for block in self.blocks:
            x = block(x, bias)
        return self.norm(max_over_time(self.as_image(x * keep[..., None])).relu())


class Bert(Net):
    word_dropout, label_smoothing, rate, label_power, epochs = 0, 0, 1e-4, 0.2, 2
    length = 10.0

    def __init__(self, size: Size) -> None:
        from transformers import BertModel

        encoder = BertModel.from_pretrained(
            size["preset"].removeprefix("hf://"),
            add_pooling_layer=False,
            hidden_dropout_prob=size["dropout"],
            attention_probs_dropout_prob=size["dropout"],
        )
        width, table = encoder.config.hidden_size, encoder.get_input_embeddings()
        super().__init__(size | {"dropout": 0.0}, width, table)
        self.encoder = encoder

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        keep = keep_of(x, lengths)[:, None, None]
        states = self.encoder.encoder(self.encoder.embeddings(inputs_embeds=x), keep)[0]
        return fn.normalize(mean_over_time(states, lengths)) * self.length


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
