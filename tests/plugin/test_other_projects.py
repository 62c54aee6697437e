"""Plain pytest, in a repository that is not ours."""

import pytest


def run_pytest(project, *arguments):
    process = project.spawn("-m", "pytest", "-p", "scripted", "--repro-device=sim", *arguments)
    return process.communicate(timeout=120)[0], process.returncode


def test_a_run_without_cases_pays_nothing(project):
    (project.case / "case.toml").write_text('name = "a file of some other tool"')
    (project.root / "test_theirs.py").write_text(
        "import sys\n"
        "def test(pytestconfig):\n"
        "    assert pytestconfig.option.repro_device == 'auto'\n"
        "    heavy = ('repro', 'msgspec', 'rich', 'filelock', 'pynvml')\n"
        "    loaded = {name for name in sys.modules if name.split('.')[0] in heavy}\n"
        "    assert loaded == {'repro', 'repro.plugin', 'repro.options'}\n"
    )
    process = project.spawn("-m", "pytest", "-p", "no:hypothesispytest")
    assert "1 passed in" in process.communicate(timeout=120)[0]
    assert not (project.root / "results").exists()


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_cases_run_beside_the_projects_own_tests(project, workers):
    (project.root / "test_theirs.py").write_text("def test(): pass")
    out, status = run_pytest(project, "-v", "--strict-markers", "-m", "not repro_reported", workers)
    assert status == 0
    assert "memory/batch/case.toml::batch[smaller@current]" in out
    assert "2 passed" in out
    (run,) = project.runs()
    assert (run.green, [result.variant for result in run.results]) == (True, ["smaller"])


def test_a_run_of_nothing_but_skips_is_not_green(project):
    out, status = run_pytest(project, "--repro-device=cpu")
    assert (status, "Nothing ran" in out) == (3, True)


def test_a_bad_manifest_is_a_collection_error(project):
    project.edit("steps = 2", "step = 2")
    out, status = run_pytest(project)
    assert status == 2
    assert "variants.smaller.expect.step: no such field; did you mean steps?" in out
    assert "Traceback" not in out
