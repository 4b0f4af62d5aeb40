"""Writes scores as CSV, JSON Lines, Parquet or the AAIA'17 submission, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.encoding.arrow import regrouped
from hearthcast.stream.encoding.text import (
    concatenate,
    csv_rows,
    csv_text,
    literal,
    score_objects,
    whole_text,
)
from hearthcast.stream.scoring import Scored

COLUMNS = pa.schema(
    {"gamestate_id": pa.string(), "game_id": pa.string(), "turn": pa.int32(), "win_probability": pa.float32()}
)
EXPLAINED = COLUMNS.append(pa.field("reasons", pa.string()))
_ROW_GROUP = 2**17

Writer = Callable[[Iterable[Scored], pa.Schema, BinaryIO], None]


def _rows(batches: Iterable[Scored], columns: pa.Schema) -> Iterator[pa.RecordBatch]:
    for scored in batches:
        yield from scored.scores.select(columns.names).combine_chunks().to_batches()


def _write_csv(batches: Iterable[Scored], columns: pa.Schema, file: BinaryIO) -> None:
    file.write(csv_text(columns.empty_table()))
    file.writelines(map(csv_rows, _rows(batches, columns)))


def _write_json_lines(batches: Iterable[Scored], columns: pa.Schema, file: BinaryIO) -> None:
    for rows in _rows(batches, columns):
        texts = [field.name for field in columns if field.type == pa.string()]
        file.write(whole_text(score_objects(rows, *texts, end="\n")))


def _write_parquet(batches: Iterable[Scored], columns: pa.Schema, file: BinaryIO) -> None:
    with pq.ParquetWriter(file, columns, compression="zstd") as writer:
        for table in regrouped(map(pa.table, _rows(batches, columns)), _ROW_GROUP):
            writer.write(table)


def _write_submission(batches: Iterable[Scored], _: pa.Schema, file: BinaryIO) -> None:
    """Only its place says which state a number is for, so a rejected state holds its line with `nan`."""
    for scored in batches:
        rejects = scored.events.rejects
        if rejects["type"].null_count:
            raise HearthcastError(
                "the submission is not written: that reject may or may not be a state, so its lines could shift"
            )
        gaps = rejects.filter(pc.equal(rejects["type"], literal("state"))).select(["record"])
        table = pa.concat_tables([scored.scores.select(["record", "win_probability"]), gaps], promote_options="default")
        probabilities = table.sort_by("record")["win_probability"].fill_null(float("nan")).combine_chunks()
        file.write(whole_text(concatenate(probabilities, "\n")))


SCORE_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".txt": _write_submission,
}
