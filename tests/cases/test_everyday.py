"""The net is fine enough: one stray copy of what a variant is about would turn it red."""

import pytest

from repro.suite import baselines, selection

(CASE,) = selection.select_cases(["everyday"])
ABOUT = {
    "array": "fit_array evaluate_array predict_array predict_dataset predict_generator"
    " validation_split",
    "wide": "momentum adagrad rmsprop adam adamw",
    "weights": "checkpoint model_file new_model",
    "loop_weights": "eager_loop function_loop",
    "lstm_reserve": "lstm",
    "scores": "attention",
    "embeddings": "embedding",
    "xla_weights": "xla_loop",
}
COPIED = {variant: CASE.sizes[size] for size, each in ABOUT.items() for variant in each.split()}
COPIED["fit_and_validate"] = 2 * CASE.sizes["batch"]  # Its inputs and its targets.


@pytest.mark.parametrize("trial", CASE.trials, ids=lambda trial: trial.variant)
def test_one_stray_copy_is_well_beyond_the_baselines_tolerance(trial):
    baseline = baselines.load_baselines(baselines.list_baseline_directories(CASE.folder)).on("sim")[
        trial.name
    ]
    share = COPIED.get(trial.variant, CASE.sizes["batch"]) / baseline.needed_bytes
    assert 100 * share > max(13, 1.3 * baseline.allowed_percent)
