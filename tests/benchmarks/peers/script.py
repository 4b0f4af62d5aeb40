"""Scores a JSON Lines or Parquet file to CSV. It loads once, and forks a process for each core."""

import argparse
import multiprocessing
import os
from pathlib import Path

import pyarrow.parquet as pq

from tests.benchmarks.peers.features import FIELDS
from tests.benchmarks.peers.model import Model, add_model_options
from tests.benchmarks.peers.reading import ID_COLUMNS, ids_of, read_json, settle

_PART_BYTES, _BATCH_ROWS = 2**23, 4096


def csv_rows(ids, matrix):
    scores = zip(ids, model.predict(matrix), strict=True)
    return "".join([f"{state},{game},{turn},{probability}\n" for (_, game, state, turn), probability in scores])


def score_bytes(start):
    """The lines that begin after `start`, and up to the next part's start."""
    with options.file.open("rb", buffering=2**20) as file:
        file.seek(start)
        if start:
            file.readline()
        room = start + _PART_BYTES - file.tell()
        lines = file.readlines(room) if room > 0 else [file.readline()] * (room == 0)
    return csv_rows(*read_json(model, lines)) if any(lines) else ""


def score_row_group(number):
    file = pq.ParquetFile(options.file)
    columns = [column.path for column in file.schema if column.name in FIELDS or column.name in ID_COLUMNS]
    batches = file.iter_batches(_BATCH_ROWS, [number], columns, use_threads=False)
    return "".join(csv_rows(ids_of(batch), model.features.of_columns(batch)) for batch in batches)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_options(parser)
    parser.add_argument("file", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    model = Model(options.model, options.forests)
    if options.file.suffix == ".parquet":
        work, parts = score_row_group, range(pq.read_metadata(options.file).num_row_groups)
    else:
        work, parts = score_bytes, range(0, options.file.stat().st_size, _PART_BYTES)
    settle()
    with (
        multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool,
        options.output.open("w") as out,
    ):
        out.write("gamestate_id,game_id,turn,win_probability\n")
        out.writelines(pool.imap(work, parts))
