"""A release's wheel, from the index to the files of an environment."""

import shutil
import subprocess
import threading

import pytest

from repro.environments import cache
from repro.environments.inspection import is_published
from repro.environments.uv_process import CancelledError
from repro.errors import ReproError
from tests.environments.provided import built
from tests.environments.wheelwright import make_wheel

LIBRARY = "a library's machine code"
FILES = {
    "tensorflow/python/platform/sysconfig.py": "\ndef get_include():\n  return 'include'\n",
    "tensorflow/include/tensorflow/core/framework/op.h": "struct Op;",
    "tensorflow/lib.so": LIBRARY,
    "tensorflow/where.py": "def where(): return where.__code__.co_filename",
    "tensorflow/old.py": "print 'only Python 2 compiles this'",
}
WHEEL, _ = make_wheel("tensorflow", "2.10.1")


@pytest.fixture
def recipe(index):
    index.publish("tensorflow", "2.10.1", "2022-09-20", ["keras"], files=FILES)
    return index.recipe("2.10.1")


def run_code(environment, code, *options):
    command = [environment.python, "-B", *options, "-c", code]
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT).strip()


def test_tensorflow_is_installed_unmodified_with_its_headers(recipe):
    site_packages = built(recipe).site_packages
    assert {name: (site_packages / name).read_text() for name in FILES} == FILES


def test_environments_of_one_release_share_its_files(index, recipe):
    one = built(recipe)
    (pins := cache.get_cache_directory() / "pins").write_text("tensorflow==2.10.1")
    other = built(index.recipe("2.10.1", pins=pins))
    assert is_published(other)
    library = "tensorflow/lib.so"
    assert (other.site_packages / library).samefile(one.site_packages / library)


def test_bytecode_from_another_release_is_used_and_names_its_own_file(index, recipe):
    index.publish("tensorflow", "2.10.2", "2022-09-21", files=FILES)
    built(recipe)
    later = built(index.recipe("2.10.2"))
    code = "from tensorflow import where, __version__ as v; print('=', v, where.where())"
    lines, module = (
        run_code(later, code, "-v").splitlines(),
        later.site_packages / "tensorflow/where.py",
    )
    assert f"= 2.10.2 {module}" in lines
    assert [line for line in lines if line.endswith(f".pyc matches {module}")]


@pytest.mark.parametrize("hashed", [True, False])
@pytest.mark.parametrize("part", [LIBRARY, "def where()"])
def test_a_damaged_download_is_refused_and_leaves_nothing(index, recipe, own_cache, hashed, part):
    whole = index.files[WHEEL]
    index.files[WHEEL] = whole.replace(part.encode(), part.upper().encode())
    if not hashed:
        index.projects["tensorflow"][-1]["hashes"] = {}
    with pytest.raises(ReproError):
        built(recipe)
    assert not list(own_cache.glob("environments/*"))
    index.files[WHEEL] = whole
    assert (built(recipe).site_packages / "tensorflow/lib.so").read_text() == LIBRARY


def test_a_valid_wheel_that_does_not_match_the_indexs_hash_is_refused(index, recipe):
    index.files[WHEEL] = make_wheel("tensorflow", "2.10.1", ["keras"])[1]
    with pytest.raises(ReproError):
        built(recipe)


def test_no_dependency_replaces_a_file_of_the_release(index, recipe):
    index.publish("addon", "1.0", "2022-09-01", files={"tensorflow/lib.so": "a CPU build"})
    site_packages = built(index.recipe("2.10.1", packages=("addon",))).site_packages
    assert (site_packages / "tensorflow/lib.so").read_text() == LIBRARY


def test_what_an_interrupted_prune_leaves_of_a_download_is_not_used(recipe, monkeypatch):
    def cut_short(folder, **_):
        if library := next(folder.glob("*/*/tensorflow/lib.so"), None):
            library.unlink()
            raise KeyboardInterrupt
        whole(folder, **_)

    built(recipe)
    whole = shutil.rmtree
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "rmtree", cut_short)
        cache.prune_cache(0)
    assert (built(recipe).site_packages / "tensorflow/lib.so").read_text() == LIBRARY


def test_cancellation_ends_a_download_in_progress_and_leaves_nothing(index, recipe, own_cache):
    cancelled, finished = threading.Event(), threading.Event()
    (pins := own_cache.with_name("pins")).write_text("tensorflow==2.10.1")

    def block_download(_):
        if index.requests[-1] == WHEEL:
            cancelled.set()
            finished.wait()
        return True

    index.admits = block_download
    try:
        with pytest.raises(CancelledError):
            built(index.recipe("2.10.1", pins=pins), unwanted=cancelled)
    finally:
        finished.set()
    assert not list(own_cache.glob("environments/*"))
