"""The bulk of a text file, parsed by Arrow in blocks, on all cores. Numbers need no decoding."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hil.tables.cells import COMMENT_MARKS, MISSING, SHEET_ERROR
from hil.tables.grid import Layout

BLOCK_BYTES = 2**20
END_BYTES = 2**13
LONGEST_LINE_BYTES = 2**16

_LINE_END = re.compile(rb"\r\n?|\n")
_COMMENT = re.compile(rf"(?<![^\r\n])(?!{SHEET_ERROR})[^\r\n]+".encode())  # to match where a mark is


def read_bulk(source: pa.NativeFile, layout: Layout, separator: str) -> tuple[list[pa.Table], bytes]:
    """Tables with indices for names, and the last lines, unread. ValueError unless all rows are plain."""

    def next_line(at: int) -> int:
        if not (line_end := _LINE_END.search(source.read_at(LONGEST_LINE_BYTES, at))):
            raise ValueError("a line is very long, or has no end")
        return at + line_end.end()

    def parsed(start: int, stop: int) -> pa.Table:
        return _parsed(source.read_at(stop - start, start), layout, separator)

    edges, stop = [0], source.size() - END_BYTES
    for _ in range(layout.first_line - 1):
        edges[0] = next_line(edges[0])
    while edges[-1] < stop:
        edges.append(next_line(min(edges[-1] + BLOCK_BYTES, stop)))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(parsed, edges, edges[1:])), source.read_at(source.size() - edges[-1], edges[-1])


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
