"""Every constant and layout of the stand-in, held to the headers in NVIDIA's wheels."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from repro.environments.installers import uv

STANDIN = Path(__file__).parents[2] / "repro" / "standin"
WHEELS = ["cuda-runtime", "cuda-nvcc", "cuda-cccl", "nvml-dev", "cublas", "cudnn"]
HEADERS = ["cuda.h", "cuda_runtime_api.h", "nvml.h", "cublasLt.h", "cudnn.h"]
PREFIXES = {"CUDNN_": "", "ML_": "NV", "LT_": "CUBLAS", "ERROR_": "CUDA_", "": "CU_"}
# Ours, NVIDIA's, and the bytes of NVIDIA's that come before ours.
STRUCTURES = {
    "HeuristicResult": ("cublasLtMatmulHeuristicResult_t", 0),
    "DeviceProperties": ("struct cudaDeviceProp", 256 + 32),
    "FunctionAttributes": ("struct cudaFuncAttributes", 0),
    "MemoryInfo": ("nvmlMemory_t", 0),
    "ProcessInfo": ("nvmlProcessInfo_t", 0),
    "AccountingStats": ("nvmlAccountingStats_t", 0),
    "AlgorithmPerformance": ("cudnnConvolutionFwdAlgoPerf_t", 0),
}


def claims(header):
    for name, value in re.findall(r"^  ([A-Z]\w+) = (\d+),", header, re.MULTILINE):
        prefix = next(PREFIXES[start] for start in PREFIXES if name.startswith(start))
        yield f"{prefix}{name} == {value}"
    for body, ours in re.findall(r"typedef struct \{(.*?)\} (\w+);", header, re.DOTALL):
        theirs, skipped = STRUCTURES[ours]
        for field in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body):
            if not re.search("unused|BeforeCuda", field):
                yield f"offsetof({theirs}, {field}) == {skipped} + offsetof({ours}, {field})"


@pytest.mark.slow  # The wheels are over a gigabyte.
def test_against_nvidias_headers(tmp_path):
    wheels = [f"nvidia-{name}-cu12" for name in WHEELS]
    options = ["--python", sys.executable, "--no-deps", "--target", tmp_path]
    uv("pip", "install", *options, *wheels, purpose="fetch NVIDIA's headers")
    ours = "".join(header.read_text() for header in STANDIN.glob("*_abi.h"))
    checks = [f'_Static_assert({claim}, "{claim}");' for claim in claims(ours)]
    assert len(checks) > 150
    source = tmp_path / "check.c"
    includes = [f"#include <{name}>" for name in ["stddef.h", *HEADERS]]
    structures = re.findall(r"typedef struct \{.*?\} \w+;", ours, re.DOTALL)
    source.write_text("\n".join([*includes, *structures, *checks]))
    folders = [f"-I{folder}" for folder in tmp_path.glob("nvidia/*/include")]
    compiled = subprocess.run(
        ["cc", "-fsyntax-only", "-w", *folders, source], capture_output=True, text=True
    )
    assert compiled.returncode == 0, compiled.stderr
