"""How every benchmark takes and shows a time."""

import statistics
import time


def seconds_a_call(calls, at_least=0.15, clock=time.perf_counter):
    """The mean over passes through some calls, after one to warm up."""
    calls[0]()
    started, made = clock(), 0
    while (elapsed := clock() - started) < at_least:
        calls[made % len(calls)]()
        made += 1
    return elapsed / made


def spread(values, digits=3):
    """The median, and the range."""
    median, low, high = (float(f"{pick(values):.{digits}g}") for pick in (statistics.median, min, max))
    return f"{median:,.10g} ({low:,.10g} to {high:,.10g})"


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
