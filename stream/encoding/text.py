"""Builds JSON and CSV text from whole columns at once."""

import json
from datetime import datetime
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc


@lru_cache(maxsize=256)
def literal(text: str) -> pa.StringScalar:
    return pa.scalar(text, pa.string())


def concatenate(*parts: str | pa.Array) -> pa.StringArray:
    """Literal text and columns, joined row by row. Numbers are written in their shortest exact form."""
    strings = (literal(part) if isinstance(part, str) else part.cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*strings, literal(""))


def json_strings(strings: pa.StringArray) -> pa.StringArray:
    """Each string as JSON, and each null as `null`."""
    quoted = concatenate('"', strings, '"')
    special = pc.match_substring_regex(strings, r'["\\\x00-\x1f]')
    if special.true_count:
        escaped = [json.dumps(text, ensure_ascii=False) for text in strings.filter(special).to_pylist()]
        quoted = pc.replace_with_mask(quoted, special, pa.array(escaped, pa.string()))
    return quoted.fill_null(literal("null"))


def csv_strings(strings: pa.StringArray) -> pa.StringArray:
    """Quoted where needed, and behind an apostrophe where a spreadsheet would see a formula."""
    strings = strings.fill_null(literal(""))
    formula = pc.match_substring_regex(strings, r"^\s*([=+@]|-($|\d*\D))|^[\t\r]")
    if formula.true_count:
        strings = pc.if_else(formula, concatenate("'", strings), strings)
    special = pc.match_substring_regex(strings, r'[",;\t\r\n]')
    if special.true_count:
        strings = pc.if_else(
            special, concatenate('"', pc.replace_substring(strings, '"', '""'), '"'), strings
        )
    return strings


def iso_time(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
