"""Every task, from a fresh clone with nox. `nox --list` names them."""

import ctypes
import sys
from pathlib import Path

import nox
from nox.command import CommandFailed

nox.needs_version = ">=2025.10.14"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests"]

# The newest Python that TensorFlow is built for. nox fetches it if the machine has none.
task = nox.session(python=Path(__file__).with_name(".python-version").read_text().strip())

NO_ANSWER = 3
# Each worker may start several TensorFlows, of a gigabyte or more each.
PARALLEL = ("--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal")


@task(name="repro-gpu")
def repro_gpu(session: nox.Session) -> None:
    """Run every case on the real GPU."""
    remote = any(argument.startswith("--tx") for argument in session.posargs)
    if not remote and (problem := why_no_gpu()):
        session.warn(f"No usable GPU: {problem}. `nox -s repro` runs the cases on a simulated one.")
        sys.exit(NO_ANSWER)
    run_repro(session, "run", "--device", "gpu", "--")


@task
def repro(session: nox.Session) -> None:
    """Run every case: on a GPU if there is one, else on the simulator."""
    run_repro(session, "run", "--")


@task
def bisect(session: nox.Session) -> None:
    """Find the TensorFlow release that changed a workload's memory behaviour."""
    run_repro(session, "bisect")


@task
def nightly(session: nox.Session) -> None:
    """Run on the GPU, then on the simulator what the card cannot run, and check for gaps."""
    run_repro(session, "nightly")


@task
def cli(session: nox.Session) -> None:
    """Run any command of repro's, as in `nox -s cli -- doctor`."""
    run_repro(session)


@task
def tests(session: nox.Session) -> None:
    """Test the harness itself."""
    install(session, "test")
    session.run("pytest", *PARALLEL, *session.posargs)


@task
def lint(session: nox.Session) -> None:
    """Check style, formatting, types and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")


@task
def workflows(session: nox.Session) -> None:
    """Check the GitHub workflows. actionlint must be on the PATH."""
    session.install("zizmor")
    session.run("zizmor", "--offline", "--strict-collection", "--persona=pedantic", ".github")
    session.run("actionlint", external=True)


@task
def bench(session: nox.Session) -> None:
    """Time each job beside the plain way of doing it."""
    install(session)
    session.run("python", "-m", "benchmarks", *session.posargs)


@task
def sweep(session: nox.Session) -> None:
    """Check the cap and the peak on every minor release of TensorFlow."""
    install(session)
    session.run("python", "-m", "benchmarks.sweep", *session.posargs)


@task
def backtest(session: nox.Session) -> None:
    """Find which public regressions the case `everyday` would have caught."""
    install(session)
    session.run("python", "-m", "benchmarks.backtest", *session.posargs)


def why_no_gpu() -> str | None:
    """A first look, which needs nothing installed. `repro run` then looks properly."""
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "the NVIDIA driver (libcuda.so.1) is not installed"
    return f"the driver shows no card (CUDA error {status})" if status else None


def install(session: nox.Session, *groups: str) -> None:
    wanted = ["-e", ".", *nox.project.dependency_groups(nox.project.load_toml(), *groups)]
    try:
        session.install(*wanted)
    except CommandFailed:
        if session.venv_backend != "uv":
            raise
        # A night without the package index should still run what is cached.
        session.install("--offline", *wanted)


def run_repro(session: nox.Session, *arguments: str) -> None:
    """End nox with repro's own status; it would turn every failure into 1."""
    try:
        install(session)
    except CommandFailed:
        sys.exit(NO_ANSWER)
    try:
        # After Ctrl-C, repro needs a moment to end its children and store what it has.
        session.run("repro", *arguments, *session.posargs, interrupt_timeout=20)
    except CommandFailed as failure:
        status = str(failure.reason).removeprefix("Returned code ")
        sys.exit(int(status) if status.isdigit() else NO_ANSWER)
