"""The report's program: an Estimator restores GPT-2 from a checkpoint and answers a prompt."""

import tempfile

import tensorflow as tf
from parts.gpt2 import GPT2
from parts.work import count_parameters, report_work
from sampling import SIZE, STEPS, parse_arguments, prompt_of, sample, with_fraction
from tensorflow.python.ops import io_ops


def write_checkpoint(path):
    """Zeros take as much memory as trained weights, and need no variables to be written."""
    with tf.Graph().as_default():
        tf.train.create_global_step()
        GPT2(SIZE)
        variables = tf.global_variables()
        names = [each.op.name for each in variables]
        zeros = [tf.zeros(each.shape, each.dtype.base_dtype) for each in variables]
        with tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as session:
            session.run(io_ops.save_v2(path, names, [""] * len(names), zeros))


def main(folder):
    options = parse_arguments()

    def model_fn(features, mode):
        model = GPT2(SIZE)
        report_work(parameters=count_parameters(model.variables))
        text = sample(model, features, STEPS, options.preallocate)
        return tf.estimator.EstimatorSpec(mode, predictions=text)

    checkpoint = folder + "/model"
    write_checkpoint(checkpoint)
    config = tf.estimator.RunConfig(folder, session_config=with_fraction(options.fraction))
    samples = tf.estimator.Estimator(model_fn, config=config).predict(
        lambda: tf.data.Dataset.from_tensors(prompt_of(options.prompt_length)),
        checkpoint_path=checkpoint,
    )
    report_work(tokens=sum(len(text) - options.prompt_length for text in samples))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
