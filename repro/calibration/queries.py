"""Put every question to the driver that this process loads, and write the answers to a file.

It is a program, so that the same code can meet the real libraries and the stand-in.
"""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import msgspec
import pynvml

from repro.calibration import shapes
from repro.calibration.cublas import CublasLt
from repro.calibration.cudnn import Cudnn
from repro.calibration.driver import Driver
from repro.calibration.engines import Engines
from repro.calibration.library import load_first
from repro.calibration.records import Answers, Offers, Pass
from repro.measuring import meter
from repro.measuring.cards import Card
from repro.measuring.devices import nvml
from repro.sizes import MIB

METERED_BYTES = 256 * MIB


def query_all() -> Answers:
    gpu, driver = nvml.list_visible_gpus()[0], Driver()
    sizes = dict(_measure_with_nvml(driver, gpu.uuid))
    attributes = driver.query_attributes()
    context = gpu.total_bytes - driver.query_free_bytes()
    if gpu.free_bytes:  # What others hold is no part of it.
        context = gpu.free_bytes - driver.query_free_bytes()
    sizes["an allocation of 3 MiB and a byte"] = driver.measure_odd_allocation()
    if gpu.has_virtual_memory:
        sizes["granularity of virtual memory"] = driver.query_granularity()
    libraries, convolutions = {}, {}
    if cublas := load_first(CublasLt, "libcublasLt.so", 13, 12, 11):
        libraries["cuBLASLt"] = cublas.version
        sizes |= _query_products(cublas)
    if cudnn := load_first(Cudnn, "libcudnn.so", 9, 8):
        libraries["cuDNN"] = cudnn.version
        sizes |= _query_layers(cudnn)
        convolutions = dict(_query_convolutions(cudnn, driver))
        sizes["the libraries' kernels, once loaded"] = (
            (gpu.free_bytes or gpu.total_bytes) - context - driver.query_free_bytes()
        )
    card = Card(
        gpu.name, gpu.total_bytes, gpu.capability, attributes["multiprocessor_count"], context
    )
    return Answers(
        card=card,
        driver=gpu.driver,
        cuda=gpu.cuda,
        libraries=libraries,
        attributes=attributes,
        sizes=sizes,
        convolutions=convolutions,
    )


def _measure_with_nvml(driver: Driver, card_uuid: str) -> Iterator[tuple[str, int]]:
    """Start the context under the meter that every run has, and show it a known allocation."""
    with meter.start_meter(card_uuid, {}) as watcher:
        watcher.follow(os.getpid())
        watcher.mark()
        driver.start_context()
        watcher.mark()
        with driver.allocate_memory(METERED_BYTES):
            watcher.mark()
        reading = watcher.read()
    if reading.reserved_bytes and reading.context_bytes:
        how = "the whole card's use" if reading.whole_card else "the process's use"
        yield f"the context, by {how} in NVML", reading.context_bytes
        yield f"256 MiB, by {how} in NVML", reading.reserved_bytes - reading.context_bytes
    with contextlib.suppress(pynvml.NVMLError), nvml.open_handle(card_uuid) as handle:
        yield "the card's total in NVML", pynvml.nvmlDeviceGetMemoryInfo(handle).total


def _query_products(cublas: CublasLt) -> Iterator[tuple[str, int]]:
    for (name, sizes), dtype in itertools.product(shapes.PRODUCTS.items(), shapes.DATA_TYPES):
        offered = cublas.list_workspaces(*sizes, dtype)
        yield f"{name} product, {dtype}: largest workspace", max(offered, default=0)


def _query_layers(cudnn: Cudnn) -> Iterator[tuple[str, int]]:
    yield "dropout states", cudnn.query_dropout_states()
    for name, layer in shapes.RECURRENCES.items():
        for part, size in cudnn.query_recurrence(layer).items():
            yield f"{name} {layer.cell}: {part}", size
    for name, sizes in shapes.NORMALIZATIONS.items():
        for part, size in cudnn.query_normalization(sizes).items():
            yield f"{name} batch norm: {part}", size


def _query_convolutions(cudnn: Cudnn, driver: Driver) -> Iterator[tuple[str, Offers]]:
    asked = itertools.product(shapes.CONVOLUTIONS.items(), shapes.FORMS, get_args(Pass))
    for (name, layer), (dtype, layout), direction in asked:
        with Engines(cudnn, layer, dtype, layout, direction) as engines:
            fastest = engines.find_fastest(driver)
            offers = Offers(
                tuple(dict.fromkeys(engines.list_offered())),
                fastest.workspace_bytes if fastest else None,
                cudnn.query_algorithms(layer, dtype, layout, direction),
            )
        yield f"{name}, {dtype} {layout}, {direction}", offers


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(query_all()))
