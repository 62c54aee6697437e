"""Sample from GPT-2 in one graph loop, with a cache of keys and values that grows or does not."""

import argparse

import numpy as np
import tensorflow as tf
from parts.gpt2 import SIZES
from parts.versions import v1

SIZE = SIZES["PrettyBig"]
STEPS = 1024
TOP_K = 40


class GrowingCache:
    """One [1, layers, 2, heads, T, depth] tensor, which each step replaces with a longer one."""

    def __init__(self, past=None):
        self.past, self.new = past, []
        self.layers = None if past is None else tf.unstack(past, axis=1)

    def __call__(self, keys, values):
        layer = len(self.new)
        self.new.append(tf.stack([keys, values], axis=1))
        if self.past is None:
            return keys, values
        old_keys, old_values = tf.unstack(self.layers[layer], axis=1)
        return tf.concat([old_keys, keys], -2), tf.concat([old_values, values], -2)

    def state(self):
        new = tf.stack(self.new, axis=1)
        return [new if self.past is None else tf.concat([self.past, new], -2)]


class PreallocatedCache:
    """Keys and values of the full length for each layer. The mask hides unwritten rows."""

    def __init__(self, buffers, start):
        self.unwritten, self.written, self.start = iter(buffers), [], start

    def __call__(self, keys, values):
        return self.write(keys), self.write(values)

    def write(self, new):
        rows = self.start + tf.range(tf.shape(new)[2])[:, None]
        # Nothing else holds the buffer, so the update is made in place.
        buffer = v1.tensor_scatter_update(
            next(self.unwritten), rows, tf.transpose(new, [2, 0, 1, 3])
        )
        self.written.append(buffer)
        return tf.transpose(buffer, [1, 2, 0, 3])

    def state(self):
        return self.written


def advance(model, tokens, start, cache):
    # The last few positions lie past the model's table, as in the report. A GPU reads zeros there.
    x = model.embed(tokens, start)
    for block in model.blocks:
        x = block(x, start, cache)
    return model.logits(x), cache.state()


def choose(logits):
    least = tf.nn.top_k(logits, TOP_K).values[:, -1:]
    likeliest = tf.where(logits < least, tf.ones_like(logits) * -1e10, logits)
    return tf.random.categorical(likeliest, 1, dtype=tf.int32, seed=1)


def sample(model, prompt, steps, preallocate):
    """The prompt, [1, length], with `steps` more tokens."""
    layers, width, heads = model.size[:3]
    known = tf.shape(prompt)[1] - 1
    if preallocate:
        empty = tf.zeros([known + steps, 1, heads, width // heads])
        first = PreallocatedCache([empty] * 2 * layers, 0)
        shapes = [tf.TensorShape([None, 1, heads, width // heads])] * 2 * layers
    else:
        first = GrowingCache()
        shapes = [tf.TensorShape([1, layers, 2, heads, None, width // heads])]

    def step(start, state, last, text):
        cache = PreallocatedCache(state, start) if preallocate else GrowingCache(*state)
        logits, state = advance(model, last, start, cache)
        chosen = choose(logits)
        return start + 1, state, chosen, tf.concat([text, chosen], axis=1)

    _, state = advance(model, prompt[:, :-1], 0, first)
    return tf.while_loop(
        lambda *_: True,
        step,
        (known, state, tf.reshape(prompt[:, -1], [1, 1]), prompt),
        (tf.TensorShape([]), shapes, tf.TensorShape([1, 1]), tf.TensorShape([1, None])),
        maximum_iterations=steps,
    )[-1]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt-length", type=int, default=10, help="in tokens; at least 2")
    parser.add_argument("--preallocate", action="store_true", help="make the whole cache at once")
    parser.add_argument("--fraction", type=float, default=0.5, help="of the card; 0 for no limit")
    return parser.parse_args()


def prompt_of(length):
    return np.arange(length, dtype=np.int32)[None]


def with_fraction(fraction):
    return v1.ConfigProto(gpu_options=v1.GPUOptions(per_process_gpu_memory_fraction=fraction))
