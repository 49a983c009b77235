"""ELMo's bidirectional language model (Peters et al. 2018) and the mix of its layers."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import register
from keras_textclf.layers.seeds import initializer

CHARACTERS = 262
WORD_WIDTH = 50
_BEGIN_SENTENCE, _END_SENTENCE, _BEGIN_WORD, _END_WORD, _FILL = range(256, 261)
_FILTERS = ((1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024))


def spell(codes: Sequence[int]) -> np.ndarray:
    """The character ids of a word given as UTF-8 bytes. Zero is left for padding positions."""
    ids = [_BEGIN_WORD, *codes[: WORD_WIDTH - 2], _END_WORD]
    return np.array(ids + [_FILL] * (WORD_WIDTH - len(ids)), "int32") + 1


@register
class BiLM(layers.Layer):
    """Map character ids [B, T, 50] to each layer's vectors [B, T, depth + 1, 2 * projection_dim].

    A word's ids are those of `spell`. Padding is all zero, on the right, and gives zeros. The
    layer puts <S> and </S> around each text, if `boundaries`, and leaves them out of its output.
    `filters` holds (width, count) pairs; the defaults are the sizes of the published model.
    """

    def __init__(
        self,
        char_dim: int = 16,
        filters: Sequence[Sequence[int]] = _FILTERS,
        activation: str = "relu",
        highways: int = 2,
        projection_dim: int = 512,
        units: int = 4096,
        depth: int = 2,
        cell_clip: float | None = 3.0,
        projection_clip: float | None = 3.0,
        skip_connections: bool = True,
        boundaries: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.char_dim = char_dim
        self.filters = tuple((width, count) for width, count in filters)
        self.activation = activation
        self.highways = highways
        self.projection_dim = projection_dim
        self.units = units
        self.depth = depth
        self.cell_clip = cell_clip
        self.projection_clip = projection_clip
        self.skip_connections = skip_connections
        self.boundaries = boundaries

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """The weights in order, under the names that they have in a published HDF5 file."""
        features, dim = sum(count for _, count in self.filters), self.projection_dim
        shapes: dict[str, tuple[int, ...]] = {"char_embed": (CHARACTERS, self.char_dim)}
        for i, (width, count) in enumerate(self.filters):
            shapes[f"CNN/W_cnn_{i}"] = (1, width, self.char_dim, count)
            shapes[f"CNN/b_cnn_{i}"] = (count,)
        for i in range(self.highways):
            for path in ("carry", "transform"):
                shapes[f"CNN_high_{i}/W_{path}"] = (features, features)
                shapes[f"CNN_high_{i}/b_{path}"] = (features,)
        shapes |= {"CNN_proj/W_proj": (features, dim), "CNN_proj/b_proj": (dim,)}
        for direction, i in np.ndindex(2, self.depth):
            cell = _cell_name(direction, i)
            shapes[f"{cell}/W_0"] = (2 * dim, 4 * self.units)
            shapes[f"{cell}/B"] = (4 * self.units,)
            shapes[f"{cell}/W_P_0"] = (self.units, dim)
        return shapes

    def build(self, ids_shape: tuple | None = None) -> None:
        self.parts = {
            name: self.add_weight(
                shape, "zeros" if len(shape) == 1 else initializer(), name=name.replace("/", "_")
            )
            for name, shape in self.weight_shapes().items()
        }

    def call(self, ids: Tensor) -> Tensor:
        ids = ops.transpose(ops.cast(ids, "int32"), (1, 0, 2))
        mask = ops.cast(ids[:, :, 0] > 0, "int32")
        words, index = kernels.distinct(ops.reshape(ids, (-1, WORD_WIDTH)))
        directions = self.read(words, ops.reshape(index, ops.shape(mask)), mask)
        forward, backward = (ops.stack(outputs, axis=2) for outputs in directions)
        both = ops.concatenate([forward[1:], backward[:-1]], axis=-1)
        return ops.transpose(both * ops.cast(mask, both.dtype)[:, :, None, None], (1, 0, 2, 3))

    def read(self, words: Tensor, index: Tensor, mask: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Each direction's word vectors and LSTM outputs for `words[index]`, all [T + 1, B, dim].

        `index` and `mask` are int32 [T, B]. The extra step is <S> before the forward direction's
        words, and </S> after the backward one's. `words` may lack filler that no filter needs.
        """
        markers = ops.convert_to_tensor(
            np.stack([spell([_END_SENTENCE]), spell([_BEGIN_SENTENCE])])
        )
        table = self._encode_words(
            ops.concatenate([markers[:, : ops.shape(words)[1]], words], axis=0)
        )
        # Row 0 of the table is </S>, so it stands at every position after a text's last word.
        index = (index + 2) * mask
        forward = self._read(0, table, _prepend(index, 1), _prepend(mask, int(self.boundaries)))
        # Read backwards, a text starts at its </S>: one step past its last word.
        active = _prepend(mask, 1) if self.boundaries else _append_zero(mask)
        return forward, self._read(1, table, _append_zero(index), active)

    def _encode_words(self, words: Tensor) -> Tensor:
        characters = kernels.gather(self.parts["char_embed"], words)
        pooled = [
            ops.max(ops.conv(characters, ops.squeeze(self.parts[f"CNN/W_cnn_{i}"], 0)), axis=1)
            + self.parts[f"CNN/b_cnn_{i}"]
            for i in range(len(self.filters))
        ]
        x = keras.activations.get(self.activation)(ops.concatenate(pooled, axis=-1))
        for i in range(self.highways):
            # The published weights call it "carry", but it gates the transformed path.
            gate = ops.sigmoid(self._dense(x, f"CNN_high_{i}", "carry"))
            x = x + gate * (ops.relu(self._dense(x, f"CNN_high_{i}", "transform")) - x)
        return self._dense(x, "CNN_proj", "proj")

    def _dense(self, x: Tensor, group: str, name: str) -> Tensor:
        kernel, bias = self.parts[f"{group}/W_{name}"], self.parts[f"{group}/b_{name}"]
        return ops.add(ops.matmul(x, kernel), bias)

    def _read(self, direction: int, table: Tensor, index: Tensor, active: Tensor) -> list[Tensor]:
        outputs = [kernels.gather(table, index)]
        active = ops.cast(active, table.dtype)[:, :, None]
        for i in range(self.depth):
            y = self._lstm(_cell_name(direction, i), outputs[-1], active, reverse=direction == 1)
            outputs.append(y + outputs[-1] if i and self.skip_connections else y)
        return outputs

    def _lstm(self, name: str, x: Tensor, active: Tensor, reverse: bool) -> Tensor:
        """A projected, clipped LSTM whose state is zero after every step that is not active."""
        kernel, recurrent = ops.split(self.parts[f"{name}/W_0"], 2, axis=0)
        projection = ops.convert_to_tensor(self.parts[f"{name}/W_P_0"])

        def step(state: tuple, inputs: tuple) -> tuple[tuple, tuple]:
            (cell, output), (gates, on) = state, inputs
            write, candidate, forget, read = ops.split(gates + ops.matmul(output, recurrent), 4, 1)
            cell = ops.sigmoid(forget + 1) * cell + ops.sigmoid(write) * ops.tanh(candidate)
            cell = _clip(cell, self.cell_clip) * on
            output = ops.matmul(ops.sigmoid(read) * ops.tanh(cell), projection)
            output = _clip(output, self.projection_clip)
            return (cell, output), (output,)

        time, batch = ops.shape(x)[:2]
        start = tuple(ops.zeros((batch, n), x.dtype) for n in (self.units, self.projection_dim))
        gates = ops.matmul(ops.reshape(x, (-1, self.projection_dim)), kernel)
        gates = ops.reshape(gates + self.parts[f"{name}/B"], (time, batch, 4 * self.units))
        return kernels.scan(step, start, (gates, active), reverse=reverse)[0]

    def compute_output_shape(self, ids_shape: tuple) -> tuple:
        return (*ids_shape[:2], self.depth + 1, 2 * self.projection_dim)

    def get_config(self) -> dict[str, Any]:
        names = (
            "char_dim filters activation highways projection_dim units depth "
            "cell_clip projection_clip skip_connections boundaries"
        )
        return super().get_config() | {name: getattr(self, name) for name in names.split()}


@register
class ScalarMix(layers.Layer):
    """Mix [B, T, layers, D] into [B, T, D] with learned softmax weights and one learned scale."""

    def build(self, x_shape: tuple) -> None:
        self.logits = self.add_weight((x_shape[-2],), "zeros", name="logits")
        self.scale = self.add_weight((1,), "ones", name="scale")

    def call(self, x: Tensor) -> Tensor:
        return ops.sum(x * (ops.softmax(self.logits) * self.scale)[:, None], axis=-2)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return (*x_shape[:-2], x_shape[-1])


def _cell_name(direction: int, layer: int) -> str:
    return f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"


def _prepend(steps: Tensor, value: int) -> Tensor:
    return ops.pad(steps, ((1, 0), (0, 0)), constant_values=value)


def _append_zero(steps: Tensor) -> Tensor:
    return ops.pad(steps, ((0, 1), (0, 0)))


def _clip(x: Tensor, limit: float | None) -> Tensor:
    return ops.clip(x, -limit, limit) if limit else x
