"""Works out many terms in one pass over some states. What two formulas share is worked out once."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.features.reading import LAYOUT, ZONES, Reading
from hearthcast.stream.features.terms import Op, Term
from hearthcast.stream.kernels.compiling import kernel, leaf
from hearthcast.stream.kernels.flat import LENGTH, NULLS, OFFSETS, VALIDITY, VALUES

_Array = NDArray[Any]

_BLOCK = 128
"""States that take each step together, so that their values stay in the cache."""
_ZONE_NUMBERS = {zone: number for number, zone in enumerate([None, *ZONES])}
_LISTS = np.array([0, *(LAYOUT.columns[path] for path in ZONES.values())])


class Program:
    """A step is an operation, a zone, the register that it writes, two that it reads, and a detail."""

    def __init__(self, terms: Mapping[int, Term], rows: int) -> None:
        """The terms are by their rows in the result. Other rows are left zero."""
        self._rows, self._finders, constants = rows, list[Callable[[Reading], _Array]](), [0.0]
        steps: list[tuple[Op, str | None, list[int], int]] = []
        known: dict[Any, int] = {}

        def step_of(term: Term) -> int:
            inputs = list(map(step_of, term.inputs))
            if (key := (term.op, term.zone, term.detail, *inputs)) not in known:
                known[key], detail = len(steps), 0
                if term.op is Op.CONSTANT:
                    detail = len(constants)
                    constants.append(term.detail)
                elif term.op is Op.GIVEN:
                    self._finders.append(term.detail)
                elif term.detail:
                    detail = LAYOUT.columns[term.detail]
                steps.append((term.op, term.zone or (term.inputs[0].zone if inputs else None), inputs, detail))
            return known[key]

        for row, term in terms.items():
            steps.append((Op.RESULT, None, [step_of(term)], row))
        self._steps, self._registers = _in_registers(steps)
        self._constants = np.array(constants)

    def __call__(self, reading: Reading) -> NDArray[np.float32]:
        """A column for each state."""
        found = np.concatenate([_NOTHING, *(find(reading) for find in self._finders)], dtype=np.float32)
        matrix = np.zeros((self._rows, len(reading.active)), np.float32)
        data, spans = reading.flat.data, reading.flat.spans
        _run(self._steps, self._registers, self._constants, found, data, data.view(np.int32), spans, _LISTS, matrix)
        return matrix


_NOTHING = np.empty(0, np.float32)


def _in_registers(steps: list[tuple[Op, str | None, list[int], int]]) -> tuple[NDArray[np.uint64], int]:
    """A register is used again after its last reader, but never by that reader."""
    last_reader = {source: step for step, (_, _, inputs, _) in enumerate(steps) for source in inputs}
    table, free, count = np.zeros((len(steps), 6), np.uint64), list[int](), 0
    for step, (op, zone, inputs, detail) in enumerate(steps):
        register, count = (free.pop(), count) if free else (count, count + 1)
        table[step] = op, _ZONE_NUMBERS[zone], register, *[*table[inputs, 2], 0, 0][:2], detail
        free += [table[source, 2] for source in {*inputs, step} if last_reader.get(source, step) == step]
    return table, count


@leaf
def _bit(data: _Array, start: int, place: int) -> Any:
    return data[np.uintp(start + (place >> 3))] >> (place & 7) & 1


@leaf
def _combine(op: Any, values: _Array, out: int, one: int, other: int, size: int) -> None:
    if op == Op.ADD:
        for at in range(size):
            values[out, at] = values[one, at] + values[other, at]
    elif op == Op.SUBTRACT:
        for at in range(size):
            values[out, at] = values[one, at] - values[other, at]
    elif op == Op.MULTIPLY:
        for at in range(size):
            values[out, at] = values[one, at] * values[other, at]
    elif op == Op.DIVIDE:
        for at in range(size):
            values[out, at] = values[one, at] / values[other, at]
    elif op == Op.MAXIMUM:
        for at in range(size):
            values[out, at] = max(values[one, at], values[other, at])
    elif op == Op.MINIMUM:
        for at in range(size):
            values[out, at] = min(values[one, at], values[other, at])
    elif op == Op.BELOW:
        for at in range(size):
            values[out, at] = values[one, at] < values[other, at]
    elif op == Op.AT_MOST:
        for at in range(size):
            values[out, at] = values[one, at] <= values[other, at]
    elif op == Op.EQUAL:
        for at in range(size):
            values[out, at] = values[one, at] == values[other, at]
    elif op == Op.ROOT:
        for at in range(size):
            values[out, at] = np.sqrt(values[one, at])
    elif op == Op.LOG:
        for at in range(size):
            values[out, at] = np.log(values[one, at])
    elif op == Op.OR_ZERO:
        for at in range(size):
            values[out, at] = 0 if np.isnan(values[one, at]) else values[one, at]


@leaf
def _across(op: Any, values: _Array, out: int, one: int, owners: _Array, zone: int, cards: int, states: int) -> None:
    """Between the states and their cards."""
    if op == Op.SPREAD:
        for card in range(cards):
            values[out, card] = values[one, owners[zone, card]]
    elif op == Op.REPEATED:
        for card in range(cards):
            other, repeated = card - 1, False
            while other >= 0 and owners[zone, other] == owners[zone, card]:
                repeated, other = repeated or values[one, other] == values[one, card], other - 1
            values[out, card] = repeated
    else:
        for state in range(states):
            values[out, state] = 0
        for card in range(cards if op == Op.TOTAL else 0):
            values[out, owners[zone, card]] += values[one, card]
        for card in range(cards if op == Op.HIGHEST else 0):
            values[out, owners[zone, card]] = max(values[out, owners[zone, card]], values[one, card])


@leaf
def _load(
    op: Any, values: _Array, out: int, data: _Array, numbers: _Array, spans: _Array, column: int, first: int, size: int
) -> None:
    """An absent value reads as zero."""
    start, validity = spans[column, VALUES], spans[column, VALIDITY]
    for at in range(size if op == Op.NUMBERS else 0):
        values[out, at] = numbers[np.uintp(start // 4 + first + at)]
    for at in range(size if op == Op.FLAGS else 0):
        values[out, at] = _bit(data, start, first + at)
    for at in range(size if spans[column, NULLS] else 0):
        values[out, at] *= _bit(data, validity, first + at)


@kernel
def _run(
    steps: _Array,
    registers: int,
    constants: _Array,
    found: _Array,
    data: _Array,
    numbers: _Array,
    spans: _Array,
    lists: _Array,
    matrix: _Array,
) -> None:
    """Zone 0 is the states themselves. `found` has the given values of each such step, end to end."""
    count, width = matrix.shape[1], min(matrix.shape[1], _BLOCK)
    for start in range(0, count, _BLOCK):
        for zone in range(1, len(lists)):
            offsets = spans[lists[zone], OFFSETS] // 4
            width = max(width, numbers[offsets + min(start + _BLOCK, count)] - numbers[offsets + start])
    values, owners = np.empty((registers, width | 8)), np.empty((len(lists), width), np.uint8)
    bounds = np.empty((len(lists), 3), np.int64)
    for start in range(0, count, _BLOCK):
        states = min(_BLOCK, count - start)
        bounds[0, 0], bounds[0, 1], bounds[0, 2] = start, states, count
        for zone in range(1, len(lists)):
            offsets = spans[lists[zone], OFFSETS] // 4 + start
            first = numbers[offsets]
            bounds[zone, 0], bounds[zone, 1] = first, numbers[offsets + states] - first
            bounds[zone, 2] = spans[lists[zone] + 1, LENGTH]
            for state in range(states):
                for card in range(numbers[offsets + state], numbers[offsets + state + 1]):
                    owners[zone, card - first] = state
        given = 0
        for step in range(len(steps)):
            op, zone, out, one, detail = (
                np.intp(steps[step, 0]),
                steps[step, 1],
                steps[step, 2],
                steps[step, 3],
                steps[step, 5],
            )
            first, size = bounds[zone, 0], bounds[zone, 1]
            if op == Op.RESULT:
                for at in range(size):
                    matrix[detail, np.uintp(start + at)] = values[one, at]
            elif op == Op.CONSTANT:
                for at in range(size):
                    values[out, at] = constants[detail]
            elif op == Op.GIVEN:
                for at in range(size):
                    values[out, at] = found[np.uintp(given + first + at)]
                given += bounds[zone, 2]
            elif op <= Op.FLAGS:
                _load(op, values, out, data, numbers, spans, detail, first, size)
            elif op <= Op.OR_ZERO:
                _combine(op, values, out, one, steps[step, 4], size)
            else:
                _across(op, values, out, one, owners, zone, size, states)
