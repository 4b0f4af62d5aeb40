"""What each stage of a worker's batch costs, beside a floor: the least part of its work, done by a library alone."""

from collections import deque
from functools import partial

import cysimdjson
import numpy as np
import pyarrow as pa

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import decode
from hearthcast.stream.encoding.arrow import arrow_stream
from hearthcast.stream.encoding.ledger import ledger_tables
from hearthcast.stream.encoding.scores import score_messages
from hearthcast.stream.kafka.ledger_messages import to_messages
from hearthcast.stream.model.folder import load_model
from hearthcast.stream.model.kernel import raw_scores
from hearthcast.stream.process.memory import expect_batches
from hearthcast.stream.scoring import score_batch
from tests.benchmarks.paper_size import paper_size_blend
from tests.benchmarks.timing import print_table, seconds_a_call, spread
from tests.benchmarks.workload import ARROW_STATES, Workload, command_line

SIZE = 4096


def stages(blend, workload):
    """Each stage's call, and its floor's name and call."""
    lines, streams = list(workload.lines())[-SIZE:], list(map(arrow_stream, workload.tables(ARROW_STATES)))
    streams, batch, parser = streams[-SIZE // ARROW_STATES :], Batch.of_messages(lines), cysimdjson.JSONParser()
    scored, ensemble, raw = score_batch(blend, batch), blend.ensemble, np.empty(SIZE)
    matrix, flat = blend.featurize(scored.events.states)[0], b"".join(streams)
    nets = [net for _, some in ensemble.nets for net in some.values()]
    products = [(weights, np.ones((weights.shape[1], SIZE), np.float32)) for net in nets for weights, _ in net.layers]
    return {
        "Find JSON records": (partial(Batch.of_messages, lines), "Copy the bytes", partial(b"".join, lines)),
        "JSON to columns": (partial(decode, batch), "simdjson's parse", lambda: deque(map(parser.parse, lines), 0)),
        "Or: check Arrow": (
            lambda: decode(Batch.of_messages(streams)),
            "Arrow's own validation",
            lambda: [pa.ipc.open_stream(stream).read_all().validate(full=True) for stream in streams],
        ),
        "Features": (partial(blend.featurize, scored.events.states), "Copy the matrix", matrix.copy),
        "Forests": (
            partial(raw_scores, ensemble.forests, matrix),
            "Compare each distinct split once",
            partial(compare_splits, ensemble.forests, matrix),
        ),
        "Net": (
            lambda: [net.write_scores(matrix, raw) for net in nets],
            "OpenBLAS's products",
            lambda: [weights @ inputs for weights, inputs in products],
        ),
        "Score messages": (
            partial(score_messages, scored.scores, scored.model, scored.scored_at),
            "Spell the floats",
            partial(scored.scores["win_probability"].cast, pa.string()),
        ),
        "Ledger": (
            lambda: list(to_messages(ledger_tables(scored, str, np.zeros(SIZE)))),
            "zstd of the states",
            partial(pa.Codec("zstd", 1).compress, flat),
        ),
    }


def compare_splits(forests, matrix):
    for feature in np.unique(forests.test_features):
        np.greater(matrix[feature], forests.test_thresholds[forests.test_features == feature, None])


def main():
    options = command_line(__doc__, rounds=5).parse_args()
    expect_batches()
    blend, rows = load_model(paper_size_blend(options.states)), []

    def timed(call):
        return spread([seconds_a_call([call]) / SIZE * 1e6 for _ in range(options.rounds)], 2)

    for name, (call, floor, least) in stages(blend, Workload(options, 2 * SIZE)).items():
        rows.append([name, timed(call), floor, timed(least)])
    print_table([f"Stage, in a batch of {SIZE:,}", "µs a state", "Floor", "µs a state"], rows)


if __name__ == "__main__":
    main()
