"""Writes ELMo weights as a TF1 Hub module, with a forward pass that shares no code with BiLM."""

import h5py
import numpy as np
import tensorflow.compat.v1 as tf

HUB_NAMES = {"W_0": "kernel", "B": "bias", "W_P_0": "projection/kernel"}


def write_hub_module(folder, weights_file, *, skip=True, boundaries=True, forget_bias=1.0):
    """The `tokens` signature takes one sentence."""
    with tf.Graph().as_default(), h5py.File(weights_file) as file:
        names = []
        file.visit(names.append)
        weights = {
            name: tf.Variable(file[name][()], name=_hub_name(name), use_resource=False)
            for name in names
            if isinstance(file[name], h5py.Dataset)
        }
        tf.Variable(np.zeros(3, "float32"), name="aggregation/weights", use_resource=False)
        tokens = tf.placeholder(tf.string, (None, None))
        length = tf.placeholder(tf.int32, (None,))
        ids = tf.map_fn(_ids, tokens[0, : length[0]], fn_output_signature=tf.int32)
        if boundaries:
            ids = tf.concat([[_framed([256])], ids, [_framed([257])]], 0)
        words = _encode(weights, tf.reshape(ids, (-1, 50)))
        stacks = []
        for direction, order in enumerate((1, -1)):
            cell = f"RNN_{direction}/RNN/MultiRNNCell/Cell{{}}/LSTMCell/"
            first = _lstm(weights, cell.format(0), words[::order], forget_bias)
            second = _lstm(weights, cell.format(1), first, forget_bias) + first * float(skip)
            stacks.append(tf.stack([first[::order], second[::order]]))
        first, second = tf.unstack(tf.concat(stacks, -1))
        outputs = {"word_emb": words, "lstm_outputs1": first, "lstm_outputs2": second}
        signature = tf.saved_model.predict_signature_def(
            {"tokens": tokens, "sequence_len": length},
            {name: (y[1:-1] if boundaries else y)[None] for name, y in outputs.items()},
        )
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            builder = tf.saved_model.Builder(str(folder))
            builder.add_meta_graph_and_variables(session, [], {"tokens": signature})
            builder.save()
    (folder / "tfhub_module.pb").write_bytes(b"\x08\x03")
    return folder


def _hub_name(name):
    scope, found, part = name.partition("LSTMCell/")
    return f"bilm/{scope}rnn/lstm_cell/{HUB_NAMES[part]}" if found else f"bilm/{name}"


def _ids(token):
    return _framed(tf.cast(tf.io.decode_raw(token, tf.uint8), tf.int32)[:48])


def _framed(codes):
    return tf.concat([[258], codes, [259], [260] * 48], 0)[:50]


def _encode(w, ids):
    characters = tf.gather(w["char_embed"], ids)[:, None]
    maps = [
        tf.nn.conv2d(characters, w[f"CNN/W_cnn_{i}"], 1, "VALID") + w[f"CNN/b_cnn_{i}"]
        for i in range(5)
    ]
    x = tf.concat([tf.nn.relu(tf.reduce_max(found, (1, 2))) for found in maps], 1)
    for layer in ("CNN_high_0/", "CNN_high_1/"):
        gate = tf.sigmoid(x @ w[layer + "W_carry"] + w[layer + "b_carry"])
        new = tf.nn.relu(x @ w[layer + "W_transform"] + w[layer + "b_transform"])
        x = gate * new + (1 - gate) * x
    return x @ w["CNN_proj/W_proj"] + w["CNN_proj/b_proj"]


def _lstm(w, name, xs, forget_bias):
    kernel, bias, projection = (tf.identity(w[name + part]) for part in HUB_NAMES)

    def step(state, x):
        i, j, f, o = tf.split(tf.concat([x[None], state[1]], 1) @ kernel + bias, 4, 1)
        c = tf.sigmoid(f + forget_bias) * state[0] + tf.sigmoid(i) * tf.tanh(j)
        c = tf.clip_by_value(c, -3, 3)
        return c, tf.clip_by_value((tf.sigmoid(o) * tf.tanh(c)) @ projection, -3, 3)

    return tf.scan(step, xs, tuple(tf.zeros((1, n)) for n in projection.shape))[1][:, 0]
