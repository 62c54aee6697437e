"""GPT-2 for one sequence at a time, with the original's written-out softmax, mask and GELU."""

import collections
import math

import tensorflow as tf

from parts.transformer import (
    Dense,
    Layer,
    LayerNorm,
    look_up,
    merge_heads,
    random_weights,
    shape_of,
    split_heads,
)

EPSILON = 1e-5

Size = collections.namedtuple("Size", "layers width heads vocabulary context")
SIZES = {
    "124M": Size(12, 768, 12, 50257, 1024),
    "345M": Size(24, 1024, 16, 50257, 1024),
    "PrettyBig": Size(25, 1024, 16, 50257, 1024),
    "1.5B": Size(48, 1600, 25, 50257, 1024),
}


def gelu(x):
    return 0.5 * x * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def attend_to_earlier(queries, keys, values, start):
    """The first query is at position `start`, and the first key at 0."""
    scores = tf.matmul(queries, keys, transpose_b=True) * shape_of(queries)[-1] ** -0.5
    _, _, rows, columns = shape_of(scores)
    visible = tf.cast(tf.range(columns) <= start + tf.range(rows)[:, None], tf.float32)
    scores = scores * visible - 1e10 * (1 - visible)
    odds = tf.exp(scores - tf.reduce_max(scores, -1, keepdims=True))
    return tf.matmul(odds / tf.reduce_sum(odds, -1, keepdims=True), values)


class Block(Layer):
    def __init__(self, width, heads):
        self.width, self.heads = width, heads
        self.attention_norm = LayerNorm(width, EPSILON)
        self.projection = Dense(width, 3 * width)
        self.output = Dense(width, width)
        self.feed_forward_norm = LayerNorm(width, EPSILON)
        self.expand = Dense(width, 4 * width)
        self.contract = Dense(4 * width, width)

    def __call__(self, x, start=0, cache=None):
        """`x` is [1, length, width] or [length, width].

        `cache` takes the new keys and values, and returns those of every position.
        """
        projected = tf.reshape(self.projection(self.attention_norm(x)), [1, -1, 3 * self.width])
        queries, keys, values = (
            split_heads(each, self.heads) for each in tf.split(projected, 3, 2)
        )
        if cache:
            keys, values = cache(keys, values)
        mixed = merge_heads(attend_to_earlier(queries, keys, values, start))
        x += self.output(tf.reshape(mixed, shape_of(x)))
        return x + self.contract(gelu(self.expand(self.feed_forward_norm(x))))


class GPT2(Layer):
    def __init__(self, size):
        self.size = size
        # The original's scopes. A checkpoint is restored in order of name, which lays out the pool.
        with tf.name_scope("wpe"):
            self.positions = random_weights(size.context, size.width)
        with tf.name_scope("wte"):
            self.table = random_weights(size.vocabulary, size.width)
        with tf.name_scope("h"):
            self.blocks = [Block(size.width, size.heads) for _ in range(size.layers)]
        with tf.name_scope("ln_f"):
            self.norm = LayerNorm(size.width, EPSILON)

    def embed(self, tokens, start=0):
        positions = start + tf.range(shape_of(tokens)[-1])
        return look_up(self.table, tokens) + look_up(self.positions, positions)

    def logits(self, x):
        """[length, vocabulary]"""
        rows = tf.reshape(self.norm(x), [-1, self.size.width])
        return tf.matmul(rows, self.table, transpose_b=True)
