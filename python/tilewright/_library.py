"""The Rust library, whose functions take any framework's tensors."""

from pathlib import Path

import tvm_ffi

_folder = Path(__file__).parent
_found = list(_folder.glob("_native/*.so"))
if not _found:
    raise ImportError(f"{_folder} is source that was not built: install it with pip, and import it from elsewhere")
library = tvm_ffi.load_module(_found[0])
