"""Training steps of BERT's own classifier, from the bert-tensorflow package."""

import argparse

import tensorflow as tf
from bert import modeling, optimization, run_classifier

parser = argparse.ArgumentParser()
parser.add_argument("size", choices=["base", "large"])
parser.add_argument("--length", type=int, required=True)
parser.add_argument("--batch", type=int, required=True)
options = parser.parse_args()

# The table is older than the package, whose GELU is an approximation with more intermediates.
modeling.gelu = lambda x: x * (0.5 * (1 + tf.erf(x / 2**0.5)))

layers, width = (12, 768) if options.size == "base" else (24, 1024)
config = modeling.BertConfig(30522, width, layers, width // 64, 4 * width, type_vocab_size=2)
ones = tf.ones([options.batch, options.length], tf.int32)
examples = tf.data.Dataset.from_tensors((ones, ones, ones, ones[:, 0])).repeat()
tokens, mask, segments, labels = examples.make_one_shot_iterator().get_next()
loss, *_ = run_classifier.create_model(config, True, tokens, mask, segments, labels, 2, False)
update = optimization.create_optimizer(loss, 2e-5, 1000, 100, use_tpu=False)

with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
    session.run(tf.global_variables_initializer())
    for _ in range(3):
        session.run([loss, update])
