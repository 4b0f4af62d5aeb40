import lightgbm as lgb
import numpy as np
import pytest
import torch

from hearthcast.stream.model.forests import compile_forests
from hearthcast.stream.model.gpu.compact import pack, room_for, unpack
from hearthcast.stream.model.gpu.forests import DeviceForests
from tests.stream.test_kernel import SPECIAL, probes, train, training_data


def round_trip(matrix, size, device, first=0):
    packed = np.full(room_for(len(matrix), size), 77, np.int8)
    used = pack(np.ascontiguousarray(matrix), first, size, packed)
    return unpack(torch.from_numpy(packed[:used]).to(device.tensors), len(matrix), size), used


def gap(boosters, rows, device):
    texts = {str(number): booster.model_to_string() for number, booster in enumerate(boosters)}
    forests = DeviceForests(compile_forests(texts, boosters[0].feature_name()), device.tensors)
    matrix, _ = round_trip(rows.T, len(rows) + -len(rows) % 256, device)
    raw = matrix.new_empty((len(boosters), matrix.shape[1]), dtype=torch.float64)
    forests(matrix, raw)
    return np.abs(raw.cpu().numpy()[:, : len(rows)] - [one.predict(rows, raw_score=True) for one in boosters]).max()


@pytest.mark.parametrize(
    ("count", "trained_with_nan", "parameters"),
    [
        (255, True, {"max_depth": 4}),
        (257, False, {"max_depth": 4}),
        (256, True, {"max_depth": 3, "zero_as_missing": True}),
        (700, True, {"max_depth": 2, "use_missing": False}),
        (250, True, {"num_leaves": 60, "rounds": 3, "learning_rate": 1.0, "lambda_l2": 0.1}),
        (2047, True, {"max_depth": 3, "rounds": 7}),
        (1, True, {"max_depth": 1}),
        (3, True, {"min_data_in_leaf": 10_000}),
    ],
    ids=["nan", "nan unseen", "zero is missing", "none missing", "deep", "wide blocks", "stumps", "no split"],
)
def test_kernels_agree_with_lightgbm_at_and_beside_thresholds(device, count, trained_with_nan, parameters):
    rng = np.random.default_rng(count)
    data, labels = training_data(rng, trained_with_nan)
    booster = train(data, labels, **parameters)
    assert gap([booster], probes(booster, data, rng, count), device) <= 1e-5


def test_forests_of_many_groups_with_large_leaves_keep_their_own_sums(device):
    rng = np.random.default_rng(1)
    data, labels = training_data(rng)
    data = data[:, :3].round()
    large = lgb.train({"verbosity": -1, "max_depth": 2, "num_threads": 1}, lgb.Dataset(data, labels * 3e4), 1100)
    small = lgb.train({"verbosity": -1, "max_depth": 2, "num_threads": 1}, lgb.Dataset(data, labels), 5)
    assert gap([small, large, small], probes(large, data, rng, 200), device) <= 1e-5


def test_matrix_that_the_kernels_would_overrun_is_refused(device):
    booster = train(*training_data(np.random.default_rng(2)), 2)
    forests = DeviceForests(compile_forests({"one": booster.model_to_string()}, booster.feature_name()), device.tensors)
    for matrix in (torch.zeros(5, 256), torch.zeros(6, 100), torch.zeros(256, 6).T, torch.zeros(6, 256).half()):
        with pytest.raises(ValueError, match="expected 6 rows"):
            forests(matrix, torch.zeros(1, matrix.shape[1], dtype=torch.float64))


def test_compact_features_are_exact_and_only_rows_that_need_it_are_wide(device):
    small, odd = [-127, -1, 0, 127], [*SPECIAL, 128, -129, 256, 2**31, -(2**31), 2**24 + 2, 1e-45]
    matrix = np.ones((len(small) + len(odd), 300), np.float32)
    matrix[:, -1] = [*small, *odd]
    found, used = round_trip(matrix, 256, device, first=200)
    np.testing.assert_array_equal(found.cpu(), np.pad(matrix[:, 200:], [(0, 0), (0, 156)]))
    wide = sum(not (abs(value) < 128 and value == int(value)) for value in odd)
    assert used == len(matrix) * (4 + 256) + wide * 3 * 256
    assert round_trip(matrix[:, :256], 256, device)[1] == len(matrix) * (4 + 256)
