"""What only a real card can show: graphs, streams, pinned memory and its own arithmetic."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from hearthcast.stream.model.folder import load_model
from hearthcast.stream.model.gpu.graphs import recorded
from tests.support import hearthcast, lines, read_csv, whole_games

pytestmark = pytest.mark.gpu


def test_score_is_the_same_in_any_batch_and_whatever_torch_says_of_tf32(device, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    blend = load_model(device=device)
    matrix = np.tile(blend.reference, 5)
    whole = blend.predict(matrix)
    np.testing.assert_allclose(whole, load_model().predict(matrix), atol=1e-4, rtol=0)
    for count in (1, 255, 257, 1025, 4097):
        np.testing.assert_array_equal(blend.predict(matrix[:, :count]), whole[:count])
    assert device.memory_bytes() > 0


def test_models_load_and_go_while_threads_score(device):
    blend = load_model(device=device)
    expected = blend.predict(blend.reference)

    def score(first):
        while True:
            np.testing.assert_array_equal(blend.predict(blend.reference[:, first:]), expected[first:])
            if loading.done():
                return

    with ThreadPoolExecutor(4) as pool:
        loading = pool.submit(lambda: [load_model(device=device).version for _ in range(3)])
        list(pool.map(score, (0, 1500, 2000)))
    assert loading.result() == [blend.version] * 3


def test_capture_that_runs_out_of_memory_leaves_the_device_able_to_record_the_next(device):
    def greedy():
        return count.add_(1).new_empty(2**45 if torch.cuda.is_current_stream_capturing() else 1)

    count = torch.zeros(1, device=device.tensors)
    with pytest.raises(torch.OutOfMemoryError):
        recorded(greedy, device)
    replay = recorded(lambda: count + 1, device)
    count.fill_(41)
    assert replay().item() == 42


def test_model_trained_on_the_gpu_scores_alike_on_both_devices(tmp_path):
    (path := tmp_path / "states.jsonl").write_bytes(lines(whole_games(120)))
    hearthcast("train", "states", path, "--out", tmp_path / "model", "--folds", 1, "--seeds", 1, "--device", "cuda")
    runs = [hearthcast("score", path, "--model", tmp_path / "model", "--device", one) for one in ("cuda", "cpu")]
    found, expected = ([float(row["win_probability"]) for row in read_csv(run.stdout)] for run in runs)
    assert found == pytest.approx(expected, abs=1e-4)
    assert torch.cuda.get_device_name(0) in runs[0].stderr
