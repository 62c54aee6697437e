import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from repro.cli import main
from repro.environments import CURRENT, Recipe, cache, provide_environment, versions
from repro.environments.pins import read_fixed_pins
from repro.errors import InvalidInputError, ReproError
from tests.environments.provided import packages

on_linux = pytest.mark.skipif(not versions.HAS_GPU_WHEELS, reason="needs Linux on x86-64")


def test_an_environment_runs_with_the_dependencies_of_its_time(index, capsys):
    with provide_environment(index.recipe()) as environment:
        assert list(environment.site_packages.glob("tensorflow/__pycache__/*.pyc"))
        code = "import tensorflow, keras; print(tensorflow.__version__, keras.__version__)"
        said = subprocess.check_output([environment.python, "-c", code], text=True)
    assert said.split() == ["2.10.0", "2.10.0"]
    output = capsys.readouterr()
    assert "Building TensorFlow 2.10.0" in output.err
    assert not output.out


def test_a_later_package_moves_the_date_to_its_own(index):
    index.publish("addon", "1.0", "2022-12-01")
    index.publish("addon", "2.0", "2024-01-01")
    found = packages(index.recipe(packages=("addon",)))
    assert (found["addon"], found["keras"]) == ("1.0", "2.11.0")


def test_an_index_without_dates_gives_the_newest_and_says_so(index, capsys):
    index.html = True
    assert packages(index.recipe())["keras"] == "2.11.0"
    assert "no upload dates" in capsys.readouterr().err


@pytest.mark.parametrize("where", ["pyproject.toml", "UV_OVERRIDE", "UV_CONSTRAINT"])
def test_a_project_around_the_cache_does_not_change_its_packages(
    index, tmp_path, monkeypatch, where
):
    index.publish("keras", "2.9.0", "2022-05-01")
    if where == "pyproject.toml":
        project = "[project]\nname = 'theirs'\nversion = '1'\n"
        settings = "[tool.uv]\noverride-dependencies = ['keras==2.9.0']\n"
        (tmp_path / where).write_text(project + settings)
    else:
        (tmp_path / "theirs.txt").write_text("keras==2.9.0")
        monkeypatch.setenv(where, str(tmp_path / "theirs.txt"))
    assert packages(index.recipe())["keras"] == "2.10.0"


def test_what_is_on_pythonpath_is_not_recorded_as_installed(index, tmp_path, monkeypatch):
    (info := tmp_path / "stray-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: stray\nVersion: 1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "stray" not in packages(index.recipe())


def test_a_warm_cache_asks_the_index_nothing(index, own_cache):
    first = packages(index.recipe())
    for listing in own_cache.glob("index/*"):
        listing.unlink()
    index.requests.clear()
    assert packages(index.recipe()) == first
    assert index.requests == []


def test_workers_that_want_the_same_environment_build_it_once(index):
    code = (
        "from repro.environments import *\n"
        f"with provide_environment(Recipe(tensorflow='2.10.0', "
        f"python='{index.python}')) as e: print(e.python)"
    )

    def worker(_):
        return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)

    with ThreadPoolExecutor(3) as pool:
        workers = list(pool.map(worker, range(3)))
    assert len({each.stdout for each in workers}) == 1
    assert sum(each.stderr.count(b"Building") for each in workers) == 1


def test_a_failed_install_leaves_nothing_and_the_next_try_works(index, own_cache, tmp_path):
    (tmp_path / "pins").write_text("tensorflow==2.10.0\nkeras==9\n")
    recipe = index.recipe(pins=tmp_path / "pins")
    with pytest.raises(ReproError, match=r"(?s)could not install TensorFlow 2.10.0.*keras"):
        packages(recipe)
    assert not list(own_cache.glob("environments/*"))
    index.publish("keras", "9", "2023-01-01")
    assert packages(recipe) == {"keras": "9", "tensorflow": "2.10.0"}


def test_an_environment_whose_python_is_gone_is_built_again(index):
    with provide_environment(index.recipe()) as environment:
        environment.python.unlink()
    with provide_environment(index.recipe()) as environment:
        assert environment.python.exists()


def test_a_written_pin_file_gives_the_same_packages_and_names_no_address(index, tmp_path):
    file = tmp_path / "pins.txt"
    assert main(["cache", "pin", "2.10", "--python", index.python, "--out", str(file)]) == 0
    assert "://" not in file.read_text()
    assert packages(index.recipe(pins=file)) == packages(index.recipe())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"tensorflow==2.10.0\nkeras>=2\n", "line 2"),
        (b"--index-url=elsewhere\n", "line 1"),
        (b"tensorflow==2.9.0\n", "does not pin tensorflow==2.10.0"),
        (b"tensorflow==2.10.0\nkeras==2.10.0\n", "does not pin keras==2.11.0"),
        ("tensorflow==2.10.0".encode("utf-16"), "UTF-16"),
        (None, "No such file"),
    ],
)
def test_a_bad_pin_file_is_named_with_its_fault(tmp_path, content, message):
    file = tmp_path / "pins.txt"
    if content:
        file.write_bytes(content)
    with pytest.raises(InvalidInputError, match=f"pins.txt.*{message}"):
        read_fixed_pins(Recipe(tensorflow="2.10.0", packages=("keras==2.11.0",), pins=file))


def test_a_pin_file_saved_on_windows_reads_the_same(tmp_path):
    (file := tmp_path / "pins").write_bytes(b"\xef\xbb\xbfTensorFlow == 2.10.0  # why\r\n\r\n")
    assert read_fixed_pins(Recipe(tensorflow="2.10.0", pins=file)) == {"tensorflow": "2.10.0"}


def test_other_systems_get_the_plain_distribution_without_nvidias_wheels(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "HAS_GPU_WHEELS", False)
    (file := tmp_path / "pins").write_text("tensorflow-gpu==1.8.0\n")
    assert read_fixed_pins(Recipe(tensorflow="1.8.0", pins=file)) == {"tensorflow": "1.8.0"}
    current = read_fixed_pins(Recipe(tensorflow=CURRENT))
    assert current["tensorflow"] == CURRENT
    assert not [name for name in current if "nvidia" in name]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tensorflow": "2.10.7"}, "has no tensorflow 2.10.7"),
        ({"tensorflow": "2.10.0", "python": "2.7"}, "no wheel for Python 2.7; choose from 3"),
        ({"tensorflow": "2.10.0", "packages": ("--pre",)}, "not a requirement"),
        ({"tensorflow": "1.4.0"}, "too old"),
    ],
)
def test_a_recipe_that_cannot_exist_is_refused(index, fields, message):
    with pytest.raises(InvalidInputError, match=message):
        packages(Recipe(**fields))


def test_the_users_own_interpreter_is_read_as_it_is(index, tmp_path):
    with provide_environment(index.recipe()) as built, provide_environment(built.python) as own:
        assert own == built
    with pytest.raises(InvalidInputError, match="cannot run"):
        packages(tmp_path / "absent")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(InvalidInputError, match="has no TensorFlow"):
        packages(Path(tmp_path / "bare/bin/python"))


@on_linux
def test_xla_gets_a_compiler_though_it_came_out_after_the_release(index):
    with provide_environment(index.recipe()) as environment:
        assert str(environment.site_packages / "nvidia") in environment.variables["XLA_FLAGS"]


@on_linux
def test_cuda_libraries_are_added_only_when_asked_for_and_are_shared(index):
    extra = ['nvidia-cublas-cu12==12.2.5; extra == "and-cuda"']
    index.publish("nvidia-cublas-cu12", "12.2.5", "2023-08-01")
    index.publish("nvidia-cuda-nvcc-cu12", "12.2.140", "2023-08-01")
    index.publish("tensorflow", "2.15.0", "2023-11-14", extra)
    index.publish("tensorflow", "2.15.1", "2024-03-08", extra)
    with provide_environment(index.recipe("2.15.0")) as plain:
        assert plain.library_paths == ()
        assert str(plain.site_packages / "nvidia/cuda_nvcc") in plain.variables["XLA_FLAGS"]
    with (
        provide_environment(index.recipe("2.15.0"), cuda=True) as one,
        provide_environment(index.recipe("2.15.1"), cuda=True) as other,
    ):
        assert [path.parent.name for path in one.library_paths] == ["cublas"]
        assert one.library_paths == other.library_paths
        assert one.packages["nvidia-cublas-cu12"] == "12.2.5"


def test_the_command_lists_the_cache_and_empties_it_downloads_included(index, own_cache, capsys):
    packages(index.recipe())
    assert main(["cache", "--json"]) == 0
    (entry,) = json.loads(capsys.readouterr().out)["entries"]
    assert entry["description"] == "TensorFlow 2.10.0"
    assert main(["cache", "prune", "--all"]) == 0
    assert "Removed TensorFlow 2.10.0" in capsys.readouterr().err
    assert not cache.list_entries()
    assert not (own_cache / cache.DOWNLOADS).exists()
