"""Keep some large tensors alive at once."""

import argparse

import tensorflow as tf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--blocks", type=int, default=3)
parser.add_argument("--block-mib", type=int, default=40)
args = parser.parse_args()
shape = (args.block_mib, 256, 1024)

# tf.random.uniform may scale its result, which would take a second block for a moment.
blocks = [tf.raw_ops.RandomUniform(shape=shape, dtype=tf.float32) for _ in range(args.blocks)]
print(f"work: blocks={len(blocks)}")
