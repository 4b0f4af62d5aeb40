from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from hearthcast.schemas.errors import DeviceFaultError, DeviceMemoryError, HearthcastError
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.model.device import CPU
from hearthcast.stream.model.folder import STARTER, load_model
from hearthcast.stream.model.gpu import engine
from hearthcast.stream.scoring import score_batch, start_batch
from tests.benchmarks.resized import Resized
from tests.stream.gpu.small_models import TREES, saved, with_nets
from tests.support import PAPER_MODEL, busy_state, lines, states


def batch(some):
    return Batch.of_messages([lines(some)])


def probabilities(scored):
    return scored.scores["win_probability"].to_numpy()


def failing(monkeypatch, error, above=0):
    """From now on, work on more than so many states fails. Returns the sizes that were tried."""
    tried, unpack = [], engine.unpack

    def unpack_or_fail(packed, features, size):
        tried.append(size)
        if size > above:
            raise error
        return unpack(packed, features, size)

    monkeypatch.setattr(engine, "unpack", unpack_or_fail)
    return tried


@pytest.mark.parametrize(
    ("trees", "folder"), [(TREES, PAPER_MODEL), ({"forest.txt": 5}, STARTER)], ids=["paper", "best"]
)
def test_odd_states_score_as_on_the_cpu_with_either_recipe(device, trees, folder):
    odd = busy_state()
    odd["player"]["hero"].update(hp=300, hero_card_id="unheard of")
    huge = busy_state()
    huge["opponent"]["played_cards"][0].update(attack=2**31 - 1)
    model, some = Resized(trees, folder=folder), batch([*states(200), odd, huge])
    found, expected = score_batch(model.on(device), some), score_batch(model.on(CPU), some)
    np.testing.assert_allclose(probabilities(found), probabilities(expected), atol=1e-5, rtol=0)
    assert found.device_seconds > 0
    assert expected.device_seconds == 0


def test_nets_of_different_shapes_and_inputs_keep_their_own_rows(device):
    some, others = ["turn", "pl.hp", "op.hero_card_id"], ["pls.hp_dif_to_hp", "op.hp"]
    model = with_nets(Resized(TREES), (some, [11, 70, 5]), (others, [2]), (some, [11, 3]), (some, [11, 70, 5]))
    blend = model.on(device)
    matrix = blend.reference[:, :99]
    np.testing.assert_allclose(blend.raw_scores(matrix), model.on(CPU).raw_scores(matrix), atol=1e-5, rtol=0)
    np.testing.assert_allclose(blend.predict(matrix), model.on(CPU).predict(matrix), atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["forest", "net"])
def test_blend_of_one_kind_of_member_scores_as_on_the_cpu(device, kind):
    model = with_nets(Resized(TREES), (["turn"], [1, 4]))
    model.manifest = replace(model.manifest, members=[one for one in model.manifest.members if one.kind == kind])
    blend = model.on(device)
    matrix = blend.reference[:, :50]
    np.testing.assert_allclose(blend.predict(matrix), model.on(CPU).predict(matrix), atol=1e-5, rtol=0)


def test_net_that_does_not_fit_its_features_is_refused(device):
    with pytest.raises(HearthcastError, match="net-0 takes 3 inputs, not 1"):
        with_nets(Resized(TREES), (["turn"], [3, 4])).on(device)


def test_batches_under_way_at_once_from_several_threads_keep_their_own_scores(small, device):
    blend, batches = small.on(device), [batch(states(count, count)) for count in (0, 1, 90, 600)]
    with ThreadPoolExecutor(4) as pool:
        started = list(pool.map(lambda some: start_batch(blend, some), batches))
    on_cpu = small.on(CPU)
    for one, some in zip(reversed(started), reversed(batches), strict=True):
        np.testing.assert_allclose(probabilities(one.collect()), probabilities(score_batch(on_cpu, some)), atol=1e-5)


def test_load_checks_the_reference_states_in_every_graph(small, device, tmp_path, monkeypatch):
    folder = saved(small, tmp_path / "model")
    unpack = engine.unpack
    monkeypatch.setattr(engine, "unpack", lambda packed, rows, size: unpack(packed, rows, size) + (size == 512))
    with pytest.raises(HearthcastError, match="blend scores its reference states differently"):
        load_model(folder, device)


@pytest.fixture
def eager(monkeypatch):
    """No graphs even on a GPU, so that a fault can be put into a batch."""
    monkeypatch.setattr(engine, "recorded", lambda work, device: work)


@pytest.mark.usefixtures("eager")
def test_running_out_of_memory_splits_this_batch_and_later_ones(small, device, monkeypatch, caplog):
    blend, tried = small.on(device), failing(monkeypatch, torch.AcceleratorError("CUDA: out of memory"), above=256)
    matrix = blend.reference[:, :300]
    np.testing.assert_allclose(blend.predict(matrix), small.on(CPU).predict(matrix), atol=1e-5)
    assert (tried, blend.engine.sizes) == ([512, 256, 256], (256,))
    assert "256 states at a time" in caplog.text


def test_graph_that_does_not_fit_at_load_is_left_out_but_the_smallest_is_needed(small, device, monkeypatch):
    monkeypatch.setattr(engine, "recorded", lambda work, device: work() and work)
    failing(monkeypatch, torch.OutOfMemoryError("no room"), above=256)
    assert small.on(device).engine.sizes == (256,)
    failing(monkeypatch, torch.OutOfMemoryError("no room"))
    with pytest.raises(DeviceMemoryError, match="out of memory"):
        small.on(device)


@pytest.mark.usefixtures("eager")
def test_no_memory_for_the_smallest_batch_is_an_error(small, device, monkeypatch):
    blend, tried = small.on(device), failing(monkeypatch, torch.OutOfMemoryError("no room"))
    with pytest.raises(DeviceMemoryError, match="out of memory"):
        blend.predict(blend.reference[:, :300])
    assert tried == [512, 256]


@pytest.mark.usefixtures("eager")
def test_any_other_fault_is_tried_only_once(small, device, monkeypatch):
    blend = small.on(device)
    tried = failing(monkeypatch, torch.AcceleratorError("CUDA error: an illegal memory access\nSearch for it"))
    with pytest.raises(DeviceFaultError, match=f"{device.name} failed: CUDA error: an illegal memory access; start"):
        score_batch(blend, batch(states(300)))
    assert tried == [512]
