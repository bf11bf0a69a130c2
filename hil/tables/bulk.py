"""The bulk of a text file, parsed by Arrow in blocks, on all cores."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hil.tables.cells import COMMENT_MARKS, MISSING, SHEET_ERROR
from hil.tables.grid import Layout

BLOCK_BYTES = 2**20
END_BYTES = 2**13

_COMMENT = re.compile(rf"(?<![^\r\n])(?!{SHEET_ERROR})[^\r\n]+".encode())  # to match where a mark is


def read_bulk(path: Path, layout: Layout, separator: str) -> tuple[list[pa.Table], bytes]:
    """Tables with indices for names, and the last lines, unread. ValueError unless all rows are plain."""
    with path.open(encoding="latin-1", newline="") as file:  # one character a byte; any line ending
        edges = [sum(len(file.readline()) for _ in range(layout.first_line - 1))]
        stop = path.stat().st_size - END_BYTES
        while edges[-1] < stop:
            edges.append(file.seek(min(edges[-1] + BLOCK_BYTES, stop)) + len(file.readline()))

    def read(start: int, stop: int | None = None) -> bytes:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(stop and stop - start)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        tables = list(pool.map(lambda span: _parsed(read(*span), layout, separator), pairwise(edges)))
    return tables, read(edges[-1])


def _parsed(block: bytes, layout: Layout, separator: str) -> pa.Table:
    if separator == " ":
        block = _single_spaced(block)
    block = _without_comments(block)
    wanted = {str(index): pa.float64() for index in layout.numeric}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(len(layout.names)))),
            use_threads=False,
            block_size=len(block) + 1,
        ),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(
            column_types=wanted,
            include_columns=list(wanted),
            null_values=MISSING,
            decimal_point=layout.mark or ".",
        ),
    )
    if b'"' in block and len(table) != len(list(filter(None, block.splitlines()))):
        raise ValueError("a quoted cell spans lines")
    return table


def _without_comments(block: bytes) -> bytes:
    """Finding the marks is many times faster than a pattern that looks at every line."""
    for mark in map(str.encode, COMMENT_MARKS):
        kept, start, at = [], 0, block.find(mark[0])
        while at >= 0 and (at := block.find(mark, at)) >= 0:
            if comment := _COMMENT.match(block, at):
                kept.append(memoryview(block)[start:at])
                start = comment.end()
            at = max(start, at + 1)
        if kept:
            block = b"".join([*kept, memoryview(block)[start:]])
    return block


def _single_spaced(block: bytes) -> bytes:
    """Without the padding that lines columns up, as MATLAB and Fortran write them."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
    codes = codes[1:][(codes[1:] != ord(" ")) | (codes[:-1] > ord(" "))]  # none after a space or a line's end
    trailing = (codes[:-1] == ord(" ")) & (codes[1:] < ord(" "))
    return (codes[:-1][~trailing] if trailing.any() else codes).tobytes()
