import json
import os
import subprocess
import sys
import textwrap

import pytest

from repro.environments import CURRENT, get_cuda_versions
from repro.measuring.cards import find_card
from repro.measuring.devices import standin


class Machine:
    """A machine whose driver and NVML are the stand-in. A process loads them only once."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {"CUDA_VISIBLE_DEVICES": None}

    def install(self, *cards, **driver):
        cards = [find_card(card) if isinstance(card, str) else card for card in cards]
        self.variables |= standin.install_driver(
            self.folder, cards, driver=standin.Driver(**driver)
        )
        # The stand-in keeps its state there, so a confined run must treat it as the driver's.
        self.variables["CUDA_MPS_PIPE_DIRECTORY"] = str(self.folder)

    def install_toolkit(self):
        """The CUDA libraries of the current release are the stand-in too."""
        standin.create_library_aliases(
            self.folder, standin.list_toolkit_names(*get_cuda_versions(CURRENT))
        )

    def remove_nvml(self):
        (self.folder / "libnvidia-ml.so.1").unlink()

    def run(self, *arguments, python=sys.executable, **variables):
        merged = os.environ | self.variables | variables
        return subprocess.run(
            [python, *arguments],
            env={name: value for name, value in merged.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=600,
        )

    def ask(self, *code, **variables):
        """Run code that ends by setting `answer`."""
        ending = "import json; print(json.dumps(answer))"
        ended = self.run("-c", "\n".join([*map(textwrap.dedent, code), ending]), **variables)
        assert ended.returncode == 0, ended.stderr
        return json.loads(ended.stdout.splitlines()[-1])


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "driver")
