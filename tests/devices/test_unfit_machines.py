"""Cards and drivers that cannot run a release are refused with the reason, before anything runs."""

import subprocess
import sys

import pytest

from repro.environments import (
    CURRENT,
    Recipe,
    create_recipe,
    get_cuda_versions,
    provide_environment,
)
from repro.logs import diagnose
from repro.logs.advice import list_remedies
from repro.measuring.cards import Card
from repro.sizes import GIB

BLACKWELL = Card("RTX 5090", 31 * GIB, (12, 0), 170)
CHECK = """
    from pathlib import Path
    from repro.measuring.devices import gpu, nvml
    from repro.environments import Recipe
    from repro.errors import UnsupportedError
    from repro.measuring.job import Job
    nvml.WSL_DEVICE = Path({wsl!r})
    try:
        gpu.select_gpu(Job(script=Path(), device="gpu", environment={environment}, {job}))
        answer = "it runs"
    except UnsupportedError as refusal:
        answer = str(refusal)
"""
DOCTOR = """
    from pathlib import Path
    from repro.cli import system_checks
    from repro.suite import selection
    from repro.measuring.devices import nvml
    nvml.WSL_DEVICE = Path({wsl!r})
    system_checks.host.require_host_memory = lambda _: None
    trials = [trial for case in selection.select_cases([]) for trial in case.trials]
    found = system_checks.check_device_coverage(trials, "gpu")
    findings = system_checks._check_cards(needed=True)
    notes = [finding.detail for finding in findings if finding.state == "note"]
    answer = {{"runs": found.runs, "skips": found.skips, "notes": notes}}
"""


@pytest.fixture
def wsl(tmp_path):
    """The machine is under WSL2 once this exists."""
    return tmp_path / "dxg"


@pytest.fixture
def check(machine, wsl):
    def ask(environment, job=f"cap_bytes={GIB}"):
        if isinstance(environment, str):
            written = f"Recipe(tensorflow={environment!r})"
        else:
            written = f"Path({str(environment)!r})"
        return machine.ask(CHECK.format(wsl=str(wsl), environment=written, job=job))

    return ask


@pytest.fixture
def own(tmp_path):
    """An interpreter of the user's, with a distribution that provides `tensorflow`."""

    def install(name, version, files=()):
        venv = tmp_path / "own"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        (site,) = venv.glob("lib/*/site-packages")
        (site / "tensorflow").mkdir()
        (site / "tensorflow" / "__init__.py").touch()
        (record := site / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        for file, text in {"METADATA": metadata, "INSTALLER": "pip\n", **dict(files)}.items():
            (record / file).write_text(text)
        return venv / "bin" / "python"

    return install


@pytest.mark.parametrize(
    ("card", "driver", "tensorflow", "said"),
    [
        ("H100", {"cuda": (12, 4)}, CURRENT, "needs a driver for CUDA 12.5 to compile"),
        ("H100", {"cuda": (12, 5)}, CURRENT, "it runs"),
        ("L4", {"cuda": (12, 0)}, CURRENT, "it runs"),
        (BLACKWELL, {}, "2.20.0", "6.0 to 9.x, and this card is 12.0"),
        (BLACKWELL, {}, "2.21.0", "it runs"),
        ("A10G", {"has_virtual_memory": False}, CURRENT, "needs virtual memory management"),
        ("A10G", {"has_virtual_memory": False}, "2.21.0", "it runs"),
        ("A10G", {"has_virtual_memory": False}, "2.23.0.dev20260920", "needs virtual memory"),
        ("A10G", {"has_virtual_memory": False}, "2.23.0.dev20261202", "it runs"),
        ("A10G", {"has_virtual_memory": False}, "2.23.0", "it runs"),
    ],
)
def test_a_release_and_the_same_wheel_of_the_users(
    machine, check, own, card, driver, tensorflow, said
):
    machine.install(card, **driver)
    assert said in check(tensorflow)
    assert said in check(own("tensorflow", tensorflow))


@pytest.mark.parametrize(
    ("name", "version", "files"),
    [
        ("nvidia-tensorflow", "1.15.5+nv23.3", {}),
        ("tensorflow", "2.17.0+nv25.2", {}),
        ("tensorflow", "2.19.1", {"INSTALLER": "conda\n"}),
        ("tensorflow", "2.20.0", {"direct_url.json": '{"url": "file:///built/here.whl"}'}),
        ("tensorflow", "2.10.1", {}),  # With the user's libraries, its PTX may well run.
    ],
)
def test_what_the_user_built_or_brought_is_left_to_the_proof(
    machine, check, own, name, version, files
):
    machine.install(BLACKWELL)
    assert check(own(name, version, files)) == "it runs"


def test_no_build_of_2_22_does_without_virtual_memory(machine, check, own):
    machine.install("A10G", has_virtual_memory=False)
    assert "needs virtual memory management" in check(own("tensorflow", "2.22.0+mine"))


@pytest.mark.parametrize(
    ("version", "built_against"),
    [("1.15.5+nv22.12", ((11, 0), (8, 0))), ("1.15.5+nv23.3", ((12, 0), (8, 0)))],
)
def test_nvidias_build_is_known_with_its_own_cuda(own, version, built_against):
    with provide_environment(own("nvidia-tensorflow", version)) as environment:
        assert environment.tensorflow == version
        assert get_cuda_versions(environment.tensorflow) == built_against


@pytest.mark.parametrize(
    ("tensorflow", "job", "said"),
    [
        (CURRENT, f"cap_bytes={4 * GIB}", "under WSL2"),
        (CURRENT, "", "under WSL2"),
        (CURRENT, f"cap_bytes={4 * GIB - 2**21}", "it runs"),
        ("2.21.0", f"cap_bytes={8 * GIB}", "it runs"),
    ],
)
def test_under_wsl2_only_a_pool_below_4_gib_runs_from_2_22_on(
    machine, check, wsl, tensorflow, job, said
):
    machine.install("RTX 3090")
    assert check(tensorflow, job) == "it runs"
    wsl.touch()
    assert said in check(tensorflow, job)


def test_doctor_knows_what_the_driver_lacks(machine, wsl):
    machine.install("RTX 3090", has_virtual_memory=False)
    found = machine.ask(DOCTOR.format(wsl=str(wsl)))
    assert not [name for name in found["runs"] if name.endswith("@current")]
    assert "keras_fit_numpy:sequence@reported" in found["runs"]
    assert "virtual memory management" in found["notes"][0]

    machine.install("RTX 3090")
    wsl.touch()
    found = machine.ask(DOCTOR.format(wsl=str(wsl)))
    skipped = [name for why, names in found["skips"].items() if "WSL2" in why for name in names]
    assert "t2t_imdb_eval:reported@current" in skipped
    assert "keras_fit_numpy:sequence@current" in found["runs"]
    assert "WSL2" in found["notes"][0]


@pytest.mark.parametrize("card", ["T4", "V100"])
def test_a_t4_or_v100_takes_the_environments_from_1_13_to_1_15(machine, wsl, card):
    machine.install(card)
    runs = machine.ask(DOCTOR.format(wsl=str(wsl)))["runs"]
    cases = {name.partition(":")[0] for name in runs if name.endswith("@reported")}
    assert {"gpt2_sampling", "adanet_session_config", "tegra_keras"} <= cases
    assert "t2t_imdb_eval" not in cases  # 1.8 needs CUDA 9.


@pytest.fixture
def fill(machine, tmp_path):
    """The log of the current release, making a tensor of so many GiB with no harness around it."""

    def run(gib):
        machine.install_toolkit()
        code = f"import tensorflow as tf; tf.ones([{gib}, 2**28])"
        with provide_environment(Recipe(tensorflow=CURRENT)) as environment:
            ended = machine.run("-c", code, python=environment.python, TF_CPP_MIN_LOG_LEVEL="0")
        (log := tmp_path / "log").write_text(ended.stderr)
        return log

    return run


@pytest.mark.tensorflow
def test_the_current_release_does_fail_without_virtual_memory(machine, fill):
    machine.install("T4", has_virtual_memory=False)
    assert "VMM is required" in fill(1).read_text()


@pytest.mark.tensorflow
def test_the_current_releases_own_log_under_wsl2s_limit_is_read(machine, fill):
    machine.install("T4", refused_from_bytes=4 * GIB)
    log = fill(1)
    found = diagnose(log)
    assert (found.cause, found.fatal) == ("starved", False)
    assert found.refusals == log.read_text().count("Failed to allocate device memory") > 1
    assert found.driver_refused_bytes == pytest.approx(found.limit_bytes, abs=2**21)
    assert "WSL2" in list_remedies(found)[0]


@pytest.mark.slow
@pytest.mark.tensorflow
def test_a_nightly_is_measured_on_a_card_without_virtual_memory(machine, tmp_path):
    machine.install("A10G", has_virtual_memory=False)
    machine.install_toolkit()
    (script := tmp_path / "ones.py").write_text("import tensorflow as tf; tf.ones([16, 2**18])")
    launch = "from repro.measuring.devices import gpu; gpu.run_smoke_test = lambda *_: None"
    with provide_environment(create_recipe("nightly")) as environment:
        options = "--device=gpu", "--cap=1GiB", f"--python={environment.python}"
        ended = machine.run("-c", f"{launch}; import repro.__main__", "measure", script, *options)
    assert ended.returncode == 0, ended.stdout
