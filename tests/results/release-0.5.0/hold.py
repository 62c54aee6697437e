import sys

import tensorflow as tf

blocks = [tf.ones([16, 2**18]) for _ in range(int(sys.argv[1]))]
print(f"work: blocks={len(blocks)}")
