"""Lets kernels call simdjson, through the C interface of cysimdjson, and read what it parsed.

That is a tape of 64-bit words, as simdjson's doc/tape.md describes. Each has a tag in its top byte. An integer is in
the next word, a string is in another buffer behind its length, and an opening bracket says where its value ends.
"""

import ctypes
from typing import Any

import cysimdjson.cysimdjson
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import intrinsic

from hearthcast.stream.kernels.compiling import leaf

OPEN, CLOSE, OPEN_LIST, CLOSE_LIST, STRING, INTEGER, UNSIGNED, DOUBLE, TRUE, FALSE, NULL = b'{}[]"ludtfn'
FIRST_WORD = 1

_LIBRARY = ctypes.CDLL(cysimdjson.cysimdjson.__file__)


def _function(name: str, result: Any, *arguments: Any) -> Any:
    """Known by its name and not its address, so that its callers can be cached."""
    binding.add_symbol(name, ctypes.cast(_LIBRARY[name], ctypes.c_void_p).value)
    return types.ExternalFunction(name, result(*arguments))


new_parser = _function("cysimdjson_parser_new", types.intp)
free_parser = _function("cysimdjson_parser_del", types.void, types.intp)
_parse = _function("cysimdjson_parser_parse", types.uint8, types.intp, types.intp, types.intp, types.intp)


@intrinsic  # type: ignore[untyped-decorator]
def word_at(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer()), align=1)

    return types.int64(types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy(typing: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, start = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, to, start, arguments[2], 1)

    return types.void(types.intp, types.intp, types.intp), emit


@leaf
def parse(parser: int, element: Any, text: int, size: int) -> tuple[int, int]:
    """The addresses of the tape and its strings, or zeros for bad JSON. `element` is two words of scratch.

    An element starts with the address of its document, and that with these two. The pinned version holds to this.
    """
    if _parse(parser, element, text, size) & 1:
        return 0, 0
    return word_at(word_at(element)), word_at(word_at(element) + 8)


@leaf
def tag_at(tape: int, at: int) -> int:
    return word_at(tape + 8 * at) >> 56  # type: ignore[no-any-return]


@leaf
def string_at(tape: int, at: int, strings: int) -> tuple[int, int]:
    """Its address and its length. simdjson's padding makes it safe to read 64 bytes from there."""
    address = strings + (word_at(tape + 8 * at) & (2**56 - 1))
    return address + 4, word_at(address) & (2**32 - 1)


@leaf
def next_word(tape: int, at: int) -> int:
    tag = tag_at(tape, at)
    return at + 1 + ((tag == INTEGER) | (tag == UNSIGNED) | (tag == DOUBLE))


@leaf
def skip(tape: int, at: int, most_depth: int) -> int:
    """The word after a value, or zero if it is nested too deep."""
    tag = tag_at(tape, at)
    if tag != OPEN and tag != OPEN_LIST:
        return next_word(tape, at)
    end, depth = word_at(tape + 8 * at) & (2**32 - 1), 0
    while end - at > most_depth - depth:
        tag = tag_at(tape, at)
        depth += int((tag == OPEN) | (tag == OPEN_LIST)) - int((tag == CLOSE) | (tag == CLOSE_LIST))
        if depth > most_depth:
            return 0
        at = next_word(tape, at)
    return end  # type: ignore[no-any-return]
