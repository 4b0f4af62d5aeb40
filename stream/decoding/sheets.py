"""Streams a table as people save it: with any separator, a header or none, a title, and empty rows."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding.opening import STDIN, open_stream, reading

_SEPARATORS = "\t;,"
_HEAD_BYTES, _HEAD_LINES = 2**16, 50
_BLOCK_BYTES = 8 * 2**20
_FLOAT_ID = r"^(\d+)[.,]00?$"
"""A spreadsheet writes 100001 as 100001.0."""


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

    def ids(self, name: str) -> pa.StringArray:
        spoilt = any(pc.ends_with(self[name], end).true_count for end in (".0", ",0", ".00", ",00"))
        return pc.replace_substring_regex(self[name], _FLOAT_ID, r"\1") if spoilt else self[name]

    def require_one_spelling(self, name: str, seen: dict[str, str]) -> None:
        """`seen` has the spellings so far, by their lower case."""
        ids = self.ids(name)
        for one in ids.unique().to_pylist():
            if (other := seen.setdefault(one.casefold(), one)) != one:
                self.require(
                    name, pc.not_equal(ids, one), f"that may be {other!r}; spell them alike, or name them apart"
                )

    def require(self, name: str, fits: Any, problem: str) -> None:
        """Fails at the first row where `fits` is false."""
        if len(wrong := np.flatnonzero(~np.asarray(fits))):
            cell = self[name][wrong[0]].as_py()
            raise HearthcastError(f"{self.path}:{self.lines[wrong[0]]}: {name} is {cell[:60]!r}; {problem}")

    def matching(self, name: str, pattern: str, problem: str) -> pa.StringArray:
        self.require(name, pc.match_substring_regex(self[name], f"^({pattern})$", ignore_case=True), problem)
        return self[name]


class Layout(NamedTuple):
    separator: str
    start: int
    """How many lines come before the first row of data."""
    names: Sequence[str]
    """Of every column. Those with an empty one are not used."""


class Headless(NamedTuple):
    """A table that has no header which we understand."""

    separator: str
    start: int
    width: int
    example: list[str]
    """A row of data, without the columns at the end that are always empty."""
    above: list[str]
    """The title or header just above the data, as names."""

    def named(self, names: Sequence[str]) -> Layout:
        return Layout(self.separator, self.start, [*names, *[""] * (self.width - len(names))])


class Sheet:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            self._piped = sys.stdin.buffer.read() if path == STDIN else None
            with self._open() as stream:
                head = stream.read(_HEAD_BYTES).splitlines()[:_HEAD_LINES]
            lines = [line.decode("utf-8-sig") for line in head]
            self._heads = {
                one: [[cell.strip() for cell in next(csv.reader([line], delimiter=one))] for line in lines]
                for one in _SEPARATORS
            }

    def under_header(self, spellings: Mapping[str, Sequence[str]], required: Sequence[str]) -> Layout | None:
        """Each column takes the first of its spellings that the header has. What stands above that is a title."""
        for separator, rows in self._heads.items():
            for at, headings in enumerate(map(as_names, rows)):
                found = {name: next((one for one in spelt if one in headings), "") for name, spelt in spellings.items()}
                if all(found[name] for name in required):
                    if twice := [one for one in found.values() if one and headings.count(one) > 1]:
                        raise HearthcastError(f"{self.path}:{at + 1}: has two columns for {twice[0]}")
                    names = {heading: name for name, heading in found.items() if heading}
                    return Layout(separator, at + 1, [names.get(heading, "") for heading in headings])
        return None

    def headless(self, is_data: Callable[[str], bool]) -> Headless | None:
        """The data starts at the first row with a cell that only data would have, however faulty that row is."""
        starts = {
            separator: [at for at, row in enumerate(rows) if len(row) > 1 and any(map(is_data, row))]
            for separator, rows in self._heads.items()
        }
        # Commas can be within numbers, so in a tie they are not the separator.
        separator = max(starts, key=lambda one: len(starts[one]))
        if not starts[separator]:
            return None
        rows = self._heads[separator]
        start = next(at for at, row in enumerate(rows) if any(map(is_data, row)))
        ((width, _),) = Counter(len(rows[at]) for at in starts[separator]).most_common(1)
        whole = [rows[at] for at in starts[separator] if len(rows[at]) == width]
        used = max(at + 1 for row in whole for at, cell in enumerate(row) if cell)
        above = next((row for row in reversed(rows[:start]) if any(row)), [])
        return Headless(
            separator, start, width, max(whole, key=lambda row: sum(map(bool, row)))[:used], as_names(above)
        )

    def rows(self, layout: Layout) -> Iterator[Rows]:
        names = [name or f" {at}" for at, name in enumerate(layout.names)]
        skipped: list[int] = []
        ragged: list[str] = []

        def skip_if_blank(row: Any) -> str:
            if row.text.strip(f" {_SEPARATORS}"):
                ragged.append(f"{self.path}:{row.number}: has {row.actual_columns} cells, and should have {len(names)}")
            skipped.append(row.number)
            return "skip"

        line = layout.start + 1
        with reading(self.path), self._open() as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_BLOCK_BYTES, skip_rows=layout.start, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator, ignore_empty_lines=False, invalid_row_handler=skip_if_blank
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                if ragged:
                    break
                lines = np.setdiff1d(np.arange(line, line + len(batch) + len(skipped)), skipped, True)[: len(batch)]
                cells = pa.table([pc.utf8_trim_whitespace(column) for column in batch.columns], names)
                self._check_quotes(cells, lines, layout)
                used = np.any([pc.binary_length(column).to_numpy() > 0 for column in cells.columns], axis=0)
                if used.any():
                    yield Rows(self.path, cells if used.all() else cells.filter(used), lines[used])
                line = lines[-1] + 1 if len(lines) else line
        if ragged:
            raise HearthcastError(ragged[0])

    def whole(self, layout: Layout) -> Rows:
        if not (parts := list(self.rows(layout))):
            raise HearthcastError(f"{self.path}: has no row beneath its header")
        cells = pa.concat_tables(part.cells for part in parts)
        return Rows(self.path, cells, np.concatenate([part.lines for part in parts]))

    def _check_quotes(self, cells: pa.Table, lines: NDArray[np.int64], layout: Layout) -> None:
        """A quote that is never closed takes the rows below into its cell, perhaps in a column that we ignore."""
        a_row = rf"[\r\n]([^\r\n{layout.separator}]*{layout.separator}){{{min(len(layout.names) - 1, 50)}}}"
        for column in cells.columns:
            text = bytes(column.chunk(0).buffers()[2] or b"")
            if (b"\n" in text or b"\r" in text) and (
                at := pc.index(pc.match_substring_regex(column, a_row), True).as_py()
            ) >= 0:
                raise HearthcastError(
                    f"{self.path}:{lines[at]}: a quote is not closed, so its cell runs on into other rows"
                )

    def _open(self) -> Any:
        return open_stream(self.path) if self._piped is None else pa.BufferReader(self._piped)


def as_id(cell: str) -> str:
    return re.sub(_FLOAT_ID, r"\1", cell)


def as_names(row: Sequence[str]) -> list[str]:
    """`Win Rate` is `win_rate`."""
    return [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in row]
