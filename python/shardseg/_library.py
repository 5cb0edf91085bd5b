"""The C++ library's two entry points. src/bindings/host_link.h declares the same."""

import ctypes
from functools import cache

import shardseg_native

from .errors import Error

Tell = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
Read = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64), ctypes.c_int64, ctypes.c_void_p
)


class HostLink(ctypes.Structure):
    _fields_ = (("tell", Tell), ("read", Read))


@cache
def library() -> ctypes.CDLL:
    """Its calls release the GIL."""
    if shardseg_native.is_launched():
        shardseg_native.load_mpi()
    try:
        loaded = ctypes.CDLL(str(shardseg_native.prefix() / "lib/libshardseg.so"))
    except OSError as error:
        raise Error(f"Cannot load shardseg's library: {error}. Install the package with pip.") from None
    loaded.shardseg_call.argtypes = (ctypes.c_char_p, ctypes.POINTER(HostLink))
    loaded.shardseg_call.restype = loaded.shardseg_stop.restype = None
    return loaded
