"""The mark `gpu_memory`, in a project whose own environment has TensorFlow and this plugin."""

import subprocess

import pytest

from repro.results import load_runs
from repro.sizes import MIB

CONFTEST = """
import pytest
def pytest_addoption(parser): parser.addoption("--rows", type=int, default=1)
@pytest.fixture
def hold(request):
    import tensorflow as tf
    return lambda mib: tf.ones((mib * request.config.option.rows, 2**18))
"""
TESTS = """
import pytest
pytestmark = pytest.mark.gpu_memory(cap="128 MiB", peak="64 MiB")

@pytest.mark.parametrize("mib", [16, 40, 100])
def test_holds(hold, mib):
    hold(mib)

def test_value(hold):
    assert float((hold(1) + 1)[0, 0]) == 2

def test_skips():
    pytest.skip("not today")
"""


@pytest.fixture
def project(tmp_path, project_python):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_model.py").write_text(TESTS)
    return lambda *arguments: subprocess.run(
        [project_python, "-m", *arguments], cwd=tmp_path, capture_output=True, text=True
    )


@pytest.mark.tensorflow
def test_marked_tests_get_the_verdicts_of_cases(project, tmp_path):
    ended = project("pytest", "--repro-device=sim", "-n2", "--rows", "2")
    assert "2 failed, 1 passed, 1 skipped, 1 error" in ended.stdout, ended.stdout
    [run] = load_runs(tmp_path / "results")
    found = {each.summary.partition("::")[2]: each for each in run.results}
    assert run.finished and len(found) == 5
    assert found["test_holds[16]"].peak_bytes == pytest.approx(32 * MIB, abs=MIB)
    assert "over the budget" in found["test_holds[40]"].reasons[0]
    assert found["test_holds[100]"].holders[0].source == "conftest.py:7"
    assert "read a computed value, which is not real" in found["test_value"].reason
    assert found["test_skips"].reasons == ("not today",)


HOOK = """
@pytest.hookimpl({})
def pytest_collection_modifyitems(items):
    {}
    for item in items:
        item.add_marker(pytest.mark.gpu_memory(cap="64 MiB"))
"""
FALSE_SKIPS = """
import pytest
pytestmark = pytest.mark.gpu_memory(cap="64 MiB")

class Skipped(Exception):
    pass

def test_own_exception(hold):
    hold(1)
    raise Skipped

def test_skip_after_oom(hold):
    try:
        hold(256)
    except Exception:
        pytest.skip("no room")
"""


@pytest.mark.parametrize(
    "hook", [("", "pass"), ("trylast=True", "pass"), ("wrapper=True", "yield")]
)
def test_a_mark_that_a_hook_adds_is_honoured(pytester, hook):
    pytester.makeconftest("import pytest" + HOOK.format(*hook))
    pytester.makepyfile("def test(): pass")
    pytester.runpytest("--repro-device=cpu")
    [run] = load_runs(pytester.path / "results")
    assert [result.cap_bytes for result in run.results] == [64 * MIB]


def test_a_mark_that_comes_too_late_fails_the_test(pytester):
    pytester.makepyfile("""
        import pytest
        @pytest.fixture
        def capped(request): request.applymarker(pytest.mark.gpu_memory(cap="64 MiB"))
        def test(capped): pass
    """)
    pytester.runpytest().assert_outcomes(failed=1)


@pytest.mark.tensorflow
def test_only_pytests_own_skip_without_an_oom_is_a_skip(project, tmp_path):
    (tmp_path / "test_model.py").write_text(FALSE_SKIPS)
    project("pytest", "--repro-device=sim")
    [run] = load_runs(tmp_path / "results")
    verdicts = {result.variant: result.verdict for result in run.results}
    assert verdicts == {"test_own_exception": "error", "test_skip_after_oom": "failed"}


@pytest.mark.tensorflow
@pytest.mark.slow
def test_a_marked_test_is_held_to_its_baseline(project):
    test = "pytest", "--repro-device=sim", "test_model.py::test_holds[16]"
    assert project(*test).returncode == project("repro", "accept", "test_model.py").returncode == 0
    assert "the need grew by" in project(*test, "--rows=2").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"8 GiB"', "name its arguments"),
        ('peak="8 GiB"', "missing required field `cap`"),
        ('cap="8 GiB", paek=1', "did you mean peak"),
        ("cap=8", "cap:"),
    ],
)
def test_a_bad_mark_is_refused(pytester, arguments, message):
    pytester.makepyfile(f"import pytest\n@pytest.mark.gpu_memory({arguments})\ndef test(): pass")
    ended = pytester.runpytest()
    assert ended.ret == pytest.ExitCode.USAGE_ERROR
    assert message in ended.stderr.str()
