"""Streams a table as people save it: with any separator, a header or none, a title, and empty rows."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding.files import STDIN, open_stream, reading

_SEPARATORS = "\t;,"
_HEAD_BYTES, _HEAD_LINES = 2**16, 50
_BLOCK_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Rows:
    """Some rows, as text without the blanks around it."""

    path: Path
    cells: pa.Table
    lines: NDArray[np.int64]

    def __getitem__(self, name: str) -> pa.StringArray:
        return self.cells[name].combine_chunks()

    def __contains__(self, name: str) -> bool:
        return name in self.cells.column_names

    def require(self, name: str, fits: Any, problem: str) -> None:
        """Fails at the first row where `fits` is false."""
        if len(wrong := np.flatnonzero(~np.asarray(fits))):
            cell = self[name][wrong[0]].as_py()
            raise HearthcastError(f"{self.path}:{self.lines[wrong[0]]}: {name} is {cell[:60]!r}; {problem}")

    def matching(self, name: str, pattern: str, problem: str) -> pa.StringArray:
        self.require(name, pc.match_substring_regex(self[name], f"^({pattern})$", ignore_case=True), problem)
        return self[name]


class Sheet:
    """`first` is the first row that is not a title. The caller says whether it is a header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            self._piped = sys.stdin.buffer.read() if path == STDIN else None
            with self._open() as stream:
                head = stream.read(_HEAD_BYTES).splitlines()[:_HEAD_LINES]
            lines = [line.decode("utf-8-sig") for line in head]
            layouts = {one: [next(csv.reader([line], delimiter=one)) for line in lines] for one in _SEPARATORS}
        widths = {one: _usual_width(rows) for one, rows in layouts.items()}
        filled = sum(bool(line.strip(f" {_SEPARATORS}")) for line in lines)
        # Commas can be within numbers, so they separate only where nothing else does.
        self._separator = max(widths, key=lambda one: min(widths[one][0], filled / 2))
        self._width = widths[self._separator][1]
        if not self._width:
            raise HearthcastError(f"{path}: holds no row of several cells, separated by commas, semicolons or tabs")
        rows = layouts[self._separator]
        self._start = next(at for at, row in enumerate(rows) if len(row) == self._width and _filled(row))
        self.first = [cell.strip() for cell in rows[self._start]]
        while not any(len(row) == self._width and row[len(self.first) - 1].strip() for row in rows):
            self.first.pop()
        if above := [at for at, row in enumerate(rows[: self._start]) if _filled(row) and _has_figures(row[1:])]:
            raise self._ragged(above[0] + 1, len(rows[above[0]]))

    @property
    def headings(self) -> list[str]:
        """The first row as names: `Win Rate` is `win_rate`."""
        return [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in self.first]

    def rows(self, names: Sequence[str], *, header: bool) -> Iterator[Rows]:
        """`names` are for the leading columns."""
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise HearthcastError(f"{self.path}: has two columns for {twice[0]}")
        names = [name or f" {at}" for at, name in enumerate([*names, *[""] * (self._width - len(names))])]
        skipped: list[int] = []
        ragged: list[HearthcastError] = []

        def skip_if_blank(row: Any) -> str:
            if row.text.strip(f" {_SEPARATORS}"):
                ragged.append(self._ragged(row.number, row.actual_columns))
            skipped.append(row.number)
            return "skip"

        line = self._start + header + 1
        with reading(self.path), self._open() as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_BLOCK_BYTES, skip_rows=self._start + header, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator, ignore_empty_lines=False, invalid_row_handler=skip_if_blank
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                if ragged:
                    raise ragged[0]
                lines = np.setdiff1d(np.arange(line, line + len(batch) + len(skipped)), skipped, True)[: len(batch)]
                cells = pa.table([pc.utf8_trim_whitespace(column) for column in batch.columns], names)
                used = np.any([pc.binary_length(column).to_numpy() > 0 for column in cells.columns], axis=0)
                if used.any():
                    yield Rows(self.path, cells if used.all() else cells.filter(used), lines[used])
                line = lines[-1] + 1 if len(lines) else line
        if ragged:
            raise ragged[0]

    def whole(self, names: Sequence[str], *, header: bool) -> Rows:
        if not (parts := list(self.rows(names, header=header))):
            raise HearthcastError(f"{self.path}: has no row beneath its header")
        cells = pa.concat_tables(part.cells for part in parts)
        return Rows(self.path, cells, np.concatenate([part.lines for part in parts]))

    def _open(self) -> Any:
        return open_stream(self.path) if self._piped is None else pa.BufferReader(self._piped)

    def _ragged(self, line: int, cells: int) -> HearthcastError:
        return HearthcastError(f"{self.path}:{line}: has {cells} cells, and other rows have {self._width}")


def _filled(row: list[str]) -> bool:
    return sum(bool(cell.strip()) for cell in row) > 1


def _has_figures(row: list[str]) -> bool:
    return any(re.fullmatch(r"\d*[.,]\d+%?|player_\d won", cell.strip().lower()) for cell in row)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number. A title may have its own."""
    widths = Counter(len(row) for row in reversed(rows) if _filled(row))
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return count, width
