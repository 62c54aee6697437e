"""cuDNN's sizes, through the calls that take plain descriptors."""

import contextlib
import json
from collections.abc import Sequence
from ctypes import c_float, c_int, c_int64, c_size_t, c_void_p, create_string_buffer
from typing import Any

from repro.calibration.library import Library, LibraryCallError, create_array
from repro.calibration.records import Layout, Pass
from repro.calibration.shapes import DATA_TYPES, Convolution, Recurrence

_LAYOUTS = {"NCHW": 0, "NHWC": 1}
_CELLS = {"LSTM": 2, "GRU": 3}
_ALGORITHMS = 8
_FLOAT = DATA_TYPES["float32"]
CROSS_CORRELATION = _TENSOR_CORES = _TRAINING = 1
_DOUBLE_BIAS = _PERSISTENT = 2
# From cudnn_graph.h: a kind of descriptor, two of its attributes, and their types.
_DEVICE_PROPERTIES, _HANDLE_ATTRIBUTE, _JSON_ATTRIBUTE = 38, 2701, 2702
_HANDLE_TYPE, _CHAR_TYPE = 0, 24


class Cudnn(Library):
    def __init__(self, file: str) -> None:
        super().__init__(file)
        self.version = int(self.raw.cudnnGetVersion())
        self.handle = self("cudnnCreate", c_void_p)

    def query_algorithms(
        self, layer: Convolution, dtype: str, layout: Layout, direction: Pass
    ) -> dict[int, int]:
        inputs, kernel, outputs = layer.tensors
        x, y = (
            self._create_tensor(inputs, dtype, layout),
            self._create_tensor(outputs, dtype, layout),
        )
        form = DATA_TYPES[dtype], _LAYOUTS[layout]
        w = self._create_descriptor("Filter", "Nd", *form, 4, create_array(c_int, *kernel))
        steps = [create_array(c_int, *each) for each in (layer.padding, [layer.stride] * 2, [1, 1])]
        window = self._create_descriptor("Convolution", "Nd", 2, *steps, CROSS_CORRELATION, _FLOAT)
        self("cudnnSetConvolutionGroupCount", window, layer.groups)
        self("cudnnSetConvolutionMathType", window, _TENSOR_CORES * (dtype == "float16"))
        name, *described = {
            "forward": ("Forward", x, w, window, y),
            "backward_data": ("BackwardData", w, y, window, x),
            "backward_filter": ("BackwardFilter", x, y, window, w),
        }[direction]
        call, sizes = f"cudnnGetConvolution{name}WorkspaceSize", {}
        for number in range(_ALGORITHMS):
            with contextlib.suppress(LibraryCallError):
                sizes[number] = self(call, self.handle, *described, number, c_size_t)
        return sizes

    def query_recurrence(self, layer: Recurrence, dtype: str = "float32") -> dict[str, int]:
        dropout = self("cudnnCreateDropoutDescriptor", c_void_p)
        no_states = None, c_size_t(), c_size_t()
        self("cudnnSetDropoutDescriptor", dropout, self.handle, c_float(), *no_states)
        net = self("cudnnCreateRNNDescriptor", c_void_p)
        kind = 0, _CELLS[layer.cell], _DOUBLE_BIAS, 0, 0, DATA_TYPES[dtype], _FLOAT, _TENSOR_CORES
        widths = layer.inputs, layer.units, layer.units
        self("cudnnSetRNNDescriptor_v8", net, *kind, *widths, 1, dropout, 1)
        lengths = create_array(c_int, *[layer.steps] * layer.batch)
        shape = layer.steps, layer.batch, layer.inputs
        data = self._create_descriptor("RNNData", "", DATA_TYPES[dtype], 0, *shape, lengths, None)
        workspace, reserve = create_array(c_size_t, 0), create_array(c_size_t, 0)
        self("cudnnGetRNNTempSpaceSizes", self.handle, net, _TRAINING, data, workspace, reserve)
        weights = self("cudnnGetRNNWeightSpaceSize", self.handle, net, c_size_t)
        return {"weights": weights, "workspace": workspace[0], "reserve": reserve[0]}

    def query_normalization(self, sizes: Sequence[int]) -> dict[str, int]:
        """In half precision and NHWC, the one form for which TensorFlow brings a workspace."""
        x = self._create_tensor(sizes, "float16", "NHWC")
        scale = self._create_tensor([1, sizes[1], 1, 1], "float32", "NHWC")
        calls = {
            "forward": ("ForwardTrainingExWorkspace", x, None, x, scale, None),
            "backward": ("BackwardExWorkspace", x, None, x, None, x, scale, None),
            "reserve": ("TrainingExReserveSpace", None, x),
        }
        mode = self.handle, _PERSISTENT, 0
        return {
            name: self(f"cudnnGetBatchNormalization{call}Size", *mode, *described, c_size_t)
            for name, (call, *described) in calls.items()
        }

    def query_device_properties(self) -> dict[str, Any]:
        """From 9.8 on, cuDNN can plan for this card with only this record."""
        descriptor = self("cudnnBackendCreateDescriptor", _DEVICE_PROPERTIES, c_void_p)
        handle = _HANDLE_TYPE, c_int64(1), create_array(c_void_p, self.handle)
        self("cudnnBackendSetAttribute", descriptor, _HANDLE_ATTRIBUTE, *handle)
        self("cudnnBackendFinalize", descriptor)
        query = "cudnnBackendGetAttribute", descriptor, _JSON_ATTRIBUTE, _CHAR_TYPE
        size = self(*query, c_int64(0), c_int64, None)
        self(*query, c_int64(size), c_int64, text := create_string_buffer(size + 1))
        return dict(json.loads(text.value))

    def query_dropout_states(self) -> int:
        return int(self("cudnnDropoutGetStatesSize", self.handle, c_size_t))

    def _create_tensor(self, sizes: Sequence[int], dtype: str, layout: Layout) -> c_void_p:
        return self._create_descriptor("Tensor", "4d", _LAYOUTS[layout], DATA_TYPES[dtype], *sizes)

    def _create_descriptor(self, kind: str, rank: str, *settings: object) -> c_void_p:
        made: c_void_p = self(f"cudnnCreate{kind}Descriptor", c_void_p)
        self(f"cudnnSet{kind}{rank}Descriptor", made, *settings)
        return made
