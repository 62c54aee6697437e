"""Local builds and swapped packages, through the real installer."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from repro.cli import main
from repro.environments import CURRENT, create_recipe, provide_environment
from repro.environments.commits import Commit, read_commit
from repro.environments.pins import read_fixed_pins
from repro.environments.wheels import read_wheel
from repro.errors import InvalidInputError, UnsupportedError
from repro.sizes import MIB
from tests.environments.provided import packages
from tests.environments.wheelwright import SESSION_LIBRARY, build


def ask(recipe, question):
    with provide_environment(recipe) as environment:
        code = f"import tensorflow, keras; print({question})"
        return subprocess.check_output([environment.python, "-c", code], text=True).strip()


def test_a_wheel_rebuilt_under_the_same_name_gets_a_new_environment(index, tmp_path):
    wheel = tmp_path / "my builds" / "fix.whl"
    for patch in ("one", "two"):
        files = {"tensorflow/__init__.py": f"patch = {patch!r}"}
        build(wheel, "2.10.0", requires=["keras"], files=files)
        assert ask(create_recipe(str(wheel)), "tensorflow.patch") == patch
    assert not [name for name in index.requests if name.startswith("tensorflow-2")]


@pytest.mark.parametrize(
    ("version", "keras"),
    [("2.10.0", "2.10.0"), ("2.10.0.dev0+selfbuilt", "2.10.0"), ("2.11.0.dev0", "2.11.0")],
)
def test_a_wheel_gets_the_dependencies_of_its_series_or_else_the_newest(
    index, tmp_path, version, keras
):
    wheel = build(tmp_path / "tf.whl", version, "v1.12.1-7-gabcdef12", requires=["keras"])
    with provide_environment(create_recipe(str(wheel))) as environment:
        assert (environment.tensorflow, environment.packages["keras"]) == (version, keras)
        assert read_commit(environment.site_packages) == Commit("v1.12.1", 7, "abcdef12")


def test_nothing_installs_the_indexs_tensorflow_over_a_wheel(index, tmp_path):
    index.publish("addon", "1.0", "2022-09-01", ["tensorflow"])
    wheel = build(tmp_path / "tf.whl", "2.10.0.dev1", name="tf-nightly")
    assert ask(create_recipe(str(wheel), ("addon",)), "tensorflow.__version__") == "2.10.0.dev1"


def test_a_build_of_the_current_version_is_not_given_the_indexs_pins(tmp_path):
    assert read_fixed_pins(create_recipe(str(build(tmp_path / "tf.whl", CURRENT)))) is None


def test_a_wheel_for_another_machine_is_unsupported(own_cache, tmp_path):
    wheel = build(tmp_path / "tf.whl", "2.10.0", platform="win_amd64")
    with pytest.raises(UnsupportedError, match="another kind of machine"):
        packages(create_recipe(str(wheel)))


@pytest.mark.parametrize("command", ["measure", "run", "new"])
def test_commands_refuse_what_is_no_wheel_of_tensorflow(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").touch()
    (tmp_path / "text.whl").write_text("not a zip")
    build(tmp_path / "keras.whl", "3.0.0", name="keras")
    build(tmp_path / "old.whl", "1.4.0")
    target = [] if command == "run" else ["train.py", "--cap=1GiB"]
    for name, why in {
        "absent": "No such file",
        "text": "is not a wheel",
        "keras": "not of TensorFlow",
        "old": "too old",
    }.items():
        assert main([command, *target, "--tf", f"{name}.whl"]) == 2
        assert why in capsys.readouterr().err


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_wheel_is_read_or_refused_in_words(tmp_path_factory, data):
    wheel = build(tmp_path_factory.getbasetemp() / "damaged.whl", "2.10.0")
    content = bytearray(wheel.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    wheel.write_bytes(content)
    try:
        assert read_wheel(wheel).version == "2.10.0"
    except InvalidInputError as error:
        assert "damaged.whl" in str(error)


@pytest.mark.parametrize("offset", [0, MIB - 10, 2 * MIB])
def test_the_commit_is_found_wherever_it_lies_in_the_library(tmp_path, offset):
    (library := tmp_path / SESSION_LIBRARY).parent.mkdir(parents=True)
    library.write_bytes(bytes(offset) + b"v2.15.0-rc1-8-g6887368d6d4\0")
    assert read_commit(tmp_path) == Commit("v2.15.0-rc1", 8, "6887368d6d4")


def test_the_commit_is_found_in_the_next_library_if_the_first_lacks_it(tmp_path):
    (library := tmp_path / SESSION_LIBRARY).parent.mkdir(parents=True)
    library.write_bytes(b"nothing")
    (tmp_path / "tensorflow/libtensorflow_framework.so.2").write_bytes(b"v2.5.2-9-g959e9b2\0")
    assert read_commit(tmp_path) == Commit("v2.5.2", 9, "959e9b2")


def test_a_swap_overrules_tensorflow_and_leaves_the_rest_still(index):
    index.publish("tensorflow", "2.10.1", "2022-09-20", ["keras<2.11", "six"])
    index.publish("six", "1.0", "2022-01-01")
    index.publish("six", "2.0", "2022-10-01")
    index.publish("keras", "2.12.0", "2023-03-01", ["namex"])
    index.publish("namex", "1.0", "2023-02-01")
    still = index.recipe("2.10.1")
    assert packages(replace(still, swap="keras==2.12.0")) == packages(still) | {
        "keras": "2.12.0",
        "namex": "1.0",
    }


def test_a_swapped_nightly_takes_the_place_of_its_release(index):
    index.publish("keras-nightly", "2.12.0.dev1", "2023-01-01")
    recipe = index.recipe(swap="keras-nightly==2.12.0.dev1")
    assert "keras" not in packages(recipe)
    assert ask(recipe, "keras.__version__") == "2.12.0.dev1"
