#!/usr/bin/env python3
"""Writes Triton's product for each tile of a stock kernel whose sides are powers of two, a file of PTX for each.

Needs no GPU: `pip install triton==3.6.0 setuptools`, then `python generate.py`. The files here are from
that release. `cargo test --test report triton` then gives the counts that `tilewright report` carries.
"""
import json
import sys
import tempfile
from itertools import product
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parents[1] / "witness/data"))
from generate import BYTES, Case, build  # noqa: E402

# Whether A and B are contiguous along K.
ALL = list(product([True, False], repeat=2))
ROW_COL, ROW_ROW, COL_COL, COL_ROW = ALL
ORDER_NAMES = dict(zip(ALL, ["row_col", "row_row", "col_col", "col_row"]))
# Architecture, type, tile, the warps that multiply, stages, and orders.
TILES = [
    ("sm_90a", "bf16", (128, 256, 64), 8, 4, ALL),
    ("sm_90a", "bf16", (128, 128, 64), 8, 4, [ROW_COL, ROW_ROW]),
    ("sm_90a", "bf16", (64, 128, 64), 4, 4, [ROW_COL, ROW_ROW, COL_ROW]),
    ("sm_90a", "bf16", (64, 16, 64), 4, 4, [ROW_COL, COL_COL]),
    ("sm_90a", "f32", (128, 256, 32), 8, 4, [ROW_COL]),
    ("sm_90a", "f32", (128, 128, 32), 8, 4, [ROW_COL]),
    ("sm_90a", "i8", (128, 256, 128), 8, 4, [ROW_COL]),
    ("sm_90a", "i8", (128, 128, 128), 8, 4, [ROW_COL]),
    ("sm_80", "bf16", (128, 128, 64), 4, 3, ALL),
    ("sm_80", "i8", (128, 128, 64), 4, 4, ALL),
    ("sm_80", "f32", (128, 128, 16), 4, 4, ALL),
    ("sm_80", "f64", (128, 64, 16), 4, 3, ALL),
    ("sm_90a", "f64", (128, 64, 16), 4, 3, ALL),
]

with tempfile.TemporaryDirectory() as folder:
    for arch, dtype, tile, warps, stages, k_major in ((*row, k_major) for *row, orders in TILES for k_major in orders):
        is_hopper = arch == "sm_90a"
        result = {"i8": "i32", "bf16": "bf16" if is_hopper else "f32"}.get(dtype, dtype)
        by_tma = is_hopper and dtype != "f64"
        case = Case("product", 90 if is_hopper else 80, by_tma, dtype, result, *k_major, tile, (1024,) * 3, warps, stages)
        launch = build(case, Path(folder))
        heading = {"arch": arch, "element_bytes": BYTES[dtype], "tile": tile, "warps": warps, "k_major": k_major,
                   "shared_bytes": launch["shared_bytes"]}
        name = f"{arch}_{dtype}_{'x'.join(map(str, tile))}_{ORDER_NAMES[k_major]}.ptx"
        (HERE / name).write_text(f"// {json.dumps(heading)}\n" + (Path(folder) / launch["ptx"]).read_text())
