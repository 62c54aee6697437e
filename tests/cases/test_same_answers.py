"""A remedy that claims the original's answer gives it, on `cpu` at small size with real values."""

import textwrap

import pytest

from repro.environments import CURRENT, Recipe
from repro.measuring.job import Job
from repro.measuring.measure import measure_job
from repro.suite import selection

pytestmark = pytest.mark.tensorflow

PRELUDE = """
import numpy as np, tensorflow as tf
from numpy.testing import assert_allclose

def scrambled(model):
    tf.random.set_seed(0)
    for variable in model.variables:
        variable.assign(tf.random.normal(variable.shape, stddev=0.5))
    return model
"""


@pytest.fixture
def check(tmp_path):
    def run(case, source):
        script = tmp_path / "compare.py"
        script.write_text(PRELUDE + textwrap.dedent(source) + 'print("work: compared=1")\n')
        job = Job(
            script=script,
            environment=Recipe(tensorflow=CURRENT),
            device="cpu",
            import_paths=(selection.BUNDLED, selection.BUNDLED / case),
        )
        found = measure_job(job, tmp_path / "log")
        assert (found.reason, found.work) == (None, {"compared": 1})

    return run


def test_attention_in_chunks_gives_the_same_answer_and_truncating_does_not(check):
    source = """
        from encoder import Classifier
        tokens = np.random.RandomState(0).randint(2, 258, (3, 21)).astype(np.int32)
        tokens[1, 13:] = 0
        model = scrambled(Classifier(layers=2, width=16, heads=2))
        assert_allclose(model(tokens, chunk=8), model(tokens), rtol=1e-4, atol=1e-4)
        assert not np.allclose(model(tokens[:, :8]), model(tokens), atol=1e-2)
    """
    check("t2t_imdb_eval", source)


def test_either_cache_samples_what_a_model_without_one_does(check):
    source = """
        import sampling
        from parts.gpt2 import GPT2, Size
        model = scrambled(GPT2(Size(layers=2, width=16, heads=2, vocabulary=50, context=32)))
        seen = []

        def choose(logits):
            seen.append(logits)
            return tf.constant([[7 * len(seen) % 50]])

        sampling.choose = choose
        for preallocate in (False, True):
            seen.clear()
            text = sampling.sample(model, tf.constant([[3, 1, 4, 1]]), 12, preallocate)
            x = model.embed(text[:, :-1])
            for block in model.blocks:
                x = block(x)
            assert text.shape == (1, 16)
            assert_allclose(tf.concat(seen, 0), model.logits(x)[3:], rtol=1e-4, atol=1e-4)
    """
    check("gpt2_sampling", source)


def test_checkpointing_and_flat_states_train_to_the_same_weights(check):
    source = """
        import finetune
        from parts.gpt2 import GPT2, Size
        texts = np.random.RandomState(0).randint(50, size=(3, 1, 9)).astype(np.int32)
        finetune.LEARNING_RATE = 0.01

        def trained(steps, checkpoint=False, flat=False):
            model = scrambled(GPT2(Size(layers=2, width=16, heads=2, vocabulary=50, context=8)))
            step = finetune.trainer(model, checkpoint, flat)
            for text in texts[:steps]:
                step(text)
            # The keys' bias has no gradient but rounding error, which Adam would magnify.
            kept = [each for each in model.variables if each.shape != (48,)]
            return np.concatenate([np.ravel(each) for each in kept])

        assert_allclose(trained(3, checkpoint=True), trained(3), atol=1e-4)
        assert_allclose(trained(3, flat=True), trained(3), atol=1e-4)
        assert not np.allclose(trained(2), trained(3), atol=1e-3)
    """
    check("gpt2_finetune", source)
