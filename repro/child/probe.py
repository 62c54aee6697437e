"""Watch one process of a program under the cap, and report what it did."""

import atexit
import contextlib
import ctypes
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any, Dict, NoReturn, Optional

from . import children, patches, peak, preludes, programs, running, strategies, variables
from .cap import Cap
from .confine import confine_process, is_refused_write
from .inputs import record_inputs
from .patching import AfterImport, wrap_attribute
from .records import Reason
from .request import MAIN, PROCESSES, Confinement, Request
from .trace import Tracer, frames

_exit_now = os._exit


class Probe:
    def __init__(self, request: Request, *, is_main: bool):
        self.request = request
        self.confinement = Confinement._make(request.confinement)
        self.on_gpu = request.device != "cpu"
        self.cap = Cap(request, self._create_context)
        self.imported = False
        self.report: Dict[str, Any] = {"redirected": False, "estimates": []}
        self.flags = {**request.flags, "PYTHONPATH": str(children.get_site_directory(request))}
        self.tracer: Optional[Tracer] = None
        self.simulator = None
        if request.device == "sim":
            from .sim import Simulator

            self.simulator = Simulator(request, self.abort_run)
        self._claim_directory(is_main=is_main)

    def install_hooks(self) -> None:
        variables.protect_variables(self.request.kept, self.flags)
        if self.request.records_inputs:
            record_inputs(self.request.scratch)
        AfterImport("tensorflow", self._attach_to_tensorflow)
        AfterImport("keras.src.backend.config", self._require_tensorflow_backend, on_error=True)
        preludes.install_preludes(self.request.preludes)

        @wrap_attribute(os, "_exit")
        def exit_early(_: Any, status: int) -> NoReturn:
            self.finish(running.describe_exit(status))
            _exit_now(status)

        @wrap_attribute(os, "dup2")
        def redirect(original: Any, fd: int, fd2: int, *args: Any, **options: Any) -> Any:
            self.report["redirected"] |= fd2 == 2
            return original(fd, fd2, *args, **options)

    def finish(self, ending: Dict[str, Any]) -> None:
        if os.getpid() != self.pid:  # A fork that never took the GPU for itself.
            return
        self.report.update(ending, host_peak_bytes=peak.read_host_peak(), ended=time.monotonic())
        if self.confinement.discards_writes and is_refused_write(ending.get("error", "")):
            self.report["suspect"] = Reason("refused_write", ending["error"])
        elif self.simulator:
            self.report.update(self.simulator.review(ending.get("error")))
        self.report["ran_keras_loop"] = frames.has_run_keras_loop()
        self.report["unknown"] = patches.get_first_failure()
        self._write()  # What is known so far must survive a crash in the reading below.
        if self.imported and self.on_gpu and (self.is_main or self.cap.first_config):
            self._mark()
            # Before our own reading passes through the patches.
            bypassed = patches.detect_bypass(simulated=bool(self.simulator))
            self.report.update(peak.read_gpu(self.cap.first_config))
            self.report["limits_mib"] = self.cap.limits_mib
            if bypassed and self.report.get("used_gpu"):
                self.report["unknown"] = bypassed
        elif self.imported and self.request.cap_bytes and not self.on_gpu:
            self.report.update(peak.read_cpu())
        self.report["complete"] = True
        self._write()

    def abort_run(self, reason: Reason) -> NoReturn:
        self.report["unknown"] = reason
        self._write()
        _exit_now(1)

    def _claim_directory(self, *, is_main: bool) -> None:
        """Take a folder for this process, and have XLA's dumps go there."""
        self.is_main, self.pid = is_main, os.getpid()
        self.report["pid"] = self.pid
        processes = Path(self.request.scratch, PROCESSES)
        self.folder = processes / (MAIN if is_main else f"{self.pid}-{time.monotonic()}")
        self.folder.mkdir(exist_ok=True)
        if not is_main:
            variables.redirect_dumps(self.flags, processes, self.folder)

    def _write(self) -> None:
        (self.folder / "report.json").write_text(json.dumps(self.report))

    def _attach_to_tensorflow(self) -> None:
        self.imported = True
        try:
            self._install_patches()
        except patches.PatchMismatchError as misfit:
            self.abort_run(misfit.reason)

    def _require_tensorflow_backend(self) -> None:
        """Keras 3 has chosen its backend, and has run nothing on it yet."""
        backend = getattr(sys.modules["keras.src.backend.config"], "backend", lambda: None)()
        if backend not in (None, "tensorflow"):
            name = {"jax": "JAX", "torch": "PyTorch"}.get(backend, backend)
            self.abort_run(Reason("keras_backend", name))

    def _install_patches(self) -> None:
        peak.preserve_peak_across_resets("GPU:0" if self.on_gpu else "CPU:0")
        if self.request.ring_bytes:
            self._adopt_fork()
            self.tracer = Tracer(self.folder, self.request.ring_bytes)
            self.tracer.install()
        if self.on_gpu:
            self.cap.install()
            strategies.install_patches(self.report["estimates"], self.abort_run)
        if self.simulator:
            self.simulator.install()

    def _adopt_fork(self) -> None:
        """A fork that sets the GPU up for itself is a process of the program like any other."""
        if os.getpid() != self.pid:
            self._claim_directory(is_main=False)
            if self.tracer:
                self.tracer.open(self.folder)

    def _create_context(self) -> None:
        """Create the context that TensorFlow is about to adopt, and have it weighed alone."""
        self._adopt_fork()
        self.report["started"] = time.monotonic()
        self._write()
        if not self.is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            with contextlib.suppress(ValueError):  # Only the main thread may.
                signal.signal(signal.SIGTERM, self._handle_termination)
        self._mark()
        with contextlib.suppress(OSError):
            driver = ctypes.CDLL("libcuda.so.1")
            if driver.cuInit(0) == 0:
                driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
        self._mark()

    def _handle_termination(self, number: int, _: object) -> None:
        """That is how a pool of processes ends its idle workers."""
        self.finish({})
        signal.signal(number, signal.SIG_DFL)
        os.kill(self.pid, number)

    def _mark(self) -> None:
        if self.is_main:
            ask, answer = self.request.meter
            os.write(ask, b"\n")
            os.read(answer, 1)


def main(request_file: Path) -> None:
    request = Request(**json.loads(request_file.read_text()))
    probe = Probe(request, is_main=True)
    children.propagate_probe(request)
    try:
        confine_process(probe.confinement)
    except OSError as error:
        probe.abort_run(Reason("cannot_confine", str(error)))
    if probe.on_gpu:
        os.write(request.meter[0], b"%d\n" % probe.pid)
    probe.install_hooks()
    main_pid = os.getpid()
    ending, exit_code = running.run_script(lambda: programs.start_program(request))
    probe.finish(ending)
    if os.getpid() != main_pid:  # A fork, whose parent may read its exit status.
        sys.exit(exit_code)
    if probe.simulator:  # Nothing that it wrote is kept, so skip the teardown.
        sys.stdout.flush()
        _exit_now(0)


def join(request_file: Path) -> None:
    """In a child, which is confined already, and which Python itself runs and ends."""
    request = Request(**json.loads(request_file.read_text()))
    children.run_original_sitecustomize(request)
    probe = Probe(request, is_main=False)
    probe.install_hooks()
    ending = running.watch_errors()
    atexit.register(lambda: probe.finish(ending()))  # The first in is the last out.
