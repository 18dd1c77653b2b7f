"""A GPU for a PyTorch that has no CUDA: the fake driver of `host/fake-driver/run`, on CPU tensors."""

import ctypes
import subprocess
import tempfile
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p, py_object, pythonapi
from pathlib import Path
from types import ModuleType

import torch
from tvm_ffi import Function
from tvm_ffi.libinfo import find_dlpack_include_path

import tilewright.torch

pythonapi.PyCapsule_GetPointer.restype = c_void_p
pythonapi.PyCapsule_New.restype = py_object
_CAPSULE = b"dlpack_exchange_api"


def capsule(pointer, name):
    return pythonapi.PyCapsule_New(c_void_p(pointer), c_char_p(name), None)


class FakeGpu:
    """Once it is made, each tensor that tvm-ffi is given seems to be on cuda:0."""

    def __init__(self):
        with tempfile.TemporaryDirectory() as folder:
            source, built = Path(__file__).with_name("pretend_cuda.c"), Path(folder, "pretend_cuda.so")
            subprocess.run(
                ["cc", "-O2", "-shared", "-fPIC", "-I", find_dlpack_include_path(), source, "-o", built], check=True
            )
            shim = ctypes.CDLL(built)
        shim.pretend.restype = c_void_p
        original = pythonapi.PyCapsule_GetPointer(py_object(torch.Tensor.__dlpack_c_exchange_api__), _CAPSULE)
        torch.Tensor.__dlpack_c_exchange_api__ = capsule(shim.pretend(c_void_p(original)), _CAPSULE)
        self.stream = c_void_p.in_dll(shim, "current_stream")

        self.driver, self.context, self.registered = ctypes.CDLL("libcuda.so.1"), c_void_p(), {}
        self.is_capturing = False
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), 0)
        self.call("cuCtxSetCurrent", self.context)

    def call(self, function, *arguments):
        assert getattr(self.driver, function)(*arguments) == 0, function

    @contextmanager
    def relaxed(self):
        """As PyTorch's allocator does, to get memory during a capture."""
        mode = ctypes.c_int(2)
        self.call("cuThreadExchangeStreamCaptureMode", byref(mode))
        yield
        self.call("cuThreadExchangeStreamCaptureMode", byref(mode))

    def lend_memory_to_operations(self):
        """Has each operation's tensors registered with the driver while it runs, so that kernels reach them."""
        for module in vars(tilewright.torch).values():
            for name, value in vars(module).items() if isinstance(module, ModuleType) else ():
                if isinstance(value, Function):
                    setattr(module, name, self.lending(value))

    def lending(self, function):
        def call(*arguments):
            for storage in (value.untyped_storage() for value in arguments if isinstance(value, torch.Tensor)):
                if storage.nbytes() and storage.data_ptr() not in self.registered:
                    with self.relaxed():
                        self.call("cuMemHostRegister_v2", c_void_p(storage.data_ptr()), c_size_t(storage.nbytes()), 0)
                    self.registered[storage.data_ptr()] = storage
            try:
                return function(*arguments)
            finally:
                if not self.is_capturing:
                    self.finish()

        return call

    def finish(self):
        self.call("cuCtxSynchronize")
        while self.registered:
            self.call("cuMemHostUnregister", c_void_p(self.registered.popitem()[0]))

    @contextmanager
    def graph(self):
        """As `torch.cuda.graph`: captures a new stream in the strictest mode. Gives a function that replays it once."""
        graph, executable = c_void_p(), c_void_p()

        def replay():
            self.call("cuGraphLaunch", executable, None)
            self.finish()

        self.call("cuStreamCreate", byref(self.stream), 1)
        self.call("cuStreamBeginCapture_v2", self.stream, 0)
        self.is_capturing = True
        yield replay
        self.call("cuStreamEndCapture", self.stream, byref(graph))
        self.call("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
        self.stream.value, self.is_capturing = None, False
