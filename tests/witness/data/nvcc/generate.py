#!/usr/bin/env python3
"""Compiles the matrix products in this folder's .cu files, and records how to launch each.

Needs no GPU: put nvcc 13.0 on the PATH, then `python generate.py`.
"""
import json
import subprocess
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FOLDER = Path(__file__).parent


def build(entry: str, problem: tuple[int, int, int], grid: list[int], block: list[int], operands: list[Json]) -> Json:
    """A launch on K-major halves. After its two operands, the kernel takes c, m, n and k."""
    m, n, k = problem
    name = f"sm90_{entry}"
    subprocess.run(["nvcc", "-ptx", "-arch=sm_90a", "-DNDEBUG", f"{name}.cu"], cwd=FOLDER, check=True)
    buffers = {
        "a": {"dtype": "f16", "shape": [m, k], "strides": [k, 1]},
        "b": {"dtype": "f16", "shape": [k, n], "strides": [1, k]},
        "c": {"dtype": "f32", "shape": [m, n], "strides": [n, 1]},
    }
    params = [*operands, {"pointer": "c"}, *({"u32": extent} for extent in problem)]
    return {"ptx": f"{name}.ptx", "entry": entry, "grid": grid, "block": block, "shared_bytes": 0,
            "has_proxy_fences": True, "buffers": buffers, "params": params}


def half_tiles(buffer: str, rows: int, k: int) -> Json:
    return {"tensor_map": {"buffer": buffer, "dims": [k, rows], "stride_bytes": [2 * k], "box": [16, 8],
                           "swizzle_bytes": 0}}


def main() -> None:
    launches = [
        build("multicast", (52, 27, 88), [4, 2, 1], [16, 16, 1], [half_tiles("a", 52, 88), half_tiles("b", 27, 88)]),
        build("split_k", (20, 13, 50), [3, 2, 3], [8, 8, 1], [{"pointer": "a"}, {"pointer": "b"}]),
    ]
    (FOLDER / "launches.jsonl").write_text("".join(json.dumps(launch) + "\n" for launch in launches))


if __name__ == "__main__":
    main()
