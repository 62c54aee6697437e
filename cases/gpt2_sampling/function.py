"""Sample from the report's GPT-2 in a tf.function, without Estimator."""

import tensorflow as tf
from parts.gpt2 import GPT2
from parts.versions import as_graph, v1
from parts.work import count_parameters, report_work
from sampling import SIZE, STEPS, parse_arguments, prompt_of, sample, with_fraction


def main():
    options = parse_arguments()
    # TensorFlow 2 has no setting for a fraction, but the first session's holds for the process.
    v1.Session(config=with_fraction(options.fraction)).close()
    model = GPT2(SIZE)
    report_work(parameters=count_parameters(model.variables))
    generate = as_graph(
        lambda prompt: [sample(model, prompt, STEPS, options.preallocate)], (tf.int32, [1, None])
    )
    (text,) = generate(prompt_of(options.prompt_length))
    report_work(tokens=text.size - options.prompt_length)


if __name__ == "__main__":
    main()
