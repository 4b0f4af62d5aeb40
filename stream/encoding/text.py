"""Builds JSON and CSV text from whole columns at once."""

import json
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# Spreadsheets in East Asian locales also take the full-width forms of = + - and @.
_FORMULA = r"^[\s\pZ\pC]*([=+@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|-($|\d*\D))|^[\t\r]"
_ESCAPED = bytes([*range(32), *b'"\\'])
_TO_STRINGS = pc.CastOptions(pa.string())


@lru_cache(maxsize=256)
def literal(text: str) -> pa.StringScalar:
    return pa.scalar(text, pa.string())


def concatenate(*parts: str | pa.Array) -> pa.StringArray:
    """Literal text and columns, joined row by row. Numbers are written in their shortest exact form."""
    strings: list[Any] = []
    for are_text, group in groupby(parts, lambda part: isinstance(part, str)):
        run = list(group)
        strings += [literal("".join(run))] if are_text else map(_as_strings, run)
    return pc.call_function("binary_join_element_wise", [*strings, literal("")])


def _as_strings(column: pa.Array) -> pa.StringArray:
    return column if isinstance(column, pa.StringArray) else pc.call_function("cast", [column], _TO_STRINGS)


def json_strings(strings: pa.StringArray) -> list[str | pa.Array]:
    """Parts to concatenate: each string as JSON, and each null as `null`."""
    if not strings.null_count and len(text := whole_text(strings)) == len(text.translate(None, _ESCAPED)):
        return ['"', strings, '"']
    if strings.null_count == len(strings):
        return ["null"]
    quoted = concatenate('"', strings, '"')
    special = pc.match_substring_regex(strings, r'["\\\x00-\x1f]')
    if special.true_count:
        escaped = [json.dumps(text, ensure_ascii=False) for text in strings.filter(special).to_pylist()]
        quoted = pc.replace_with_mask(quoted, special, pa.array(escaped, pa.string()))
    return [quoted.fill_null(literal("null"))]


def csv_strings(strings: pa.StringArray) -> pa.StringArray:
    """Quoted where needed, and behind an apostrophe where a spreadsheet would see a formula."""
    strings = strings.fill_null(literal(""))
    formula = pc.match_substring_regex(strings, _FORMULA)
    if formula.true_count:
        strings = pc.if_else(formula, concatenate("'", strings), strings)
    special = pc.match_substring_regex(strings, r'[",;\t\r\n]')
    if special.true_count:
        strings = pc.if_else(special, concatenate('"', pc.replace_substring(strings, '"', '""'), '"'), strings)
    return strings


def csv_rows(rows: pa.RecordBatch) -> bytes:
    cells = [_csv_cells(column) for column in rows.columns]
    return whole_text(concatenate(pc.binary_join_element_wise(*cells, literal(",")), "\n"))


def csv_text(rows: pa.Table) -> bytes:
    return ",".join(rows.column_names).encode() + b"\n" + b"".join(map(csv_rows, rows.to_batches()))


def _csv_cells(column: pa.Array) -> pa.StringArray:
    if pa.types.is_timestamp(column.type):
        column = pc.strftime(column, "%Y-%m-%dT%H:%M:%SZ")
    strings = column.cast(pa.string())
    return strings.fill_null(literal("")) if pa.types.is_primitive(column.type) else csv_strings(strings)


def score_objects(scores: pa.RecordBatch, *ids: str, end: str = "") -> pa.StringArray:
    """Each score as a JSON object: the named ids, then its turn and its probability."""
    parts = [part for name in ids for part in (f'"{name}":', *json_strings(scores[name]), ",")]
    figures = '"turn":', scores["turn"], ',"win_probability":', scores["win_probability"]
    return concatenate("{", *parts, *figures, "}", end)


def whole_text(strings: pa.StringArray) -> bytes:
    """Of strings that have no null."""
    if not len(strings):
        return b""
    _, offsets, text = strings.buffers()
    bounds = memoryview(offsets).cast("B")[: 4 * (strings.offset + len(strings) + 1)].cast("i")
    return bytes(text[bounds[strings.offset] : bounds[-1]])


def iso_time(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
