import hashlib
import json
import os
import pickle
import shutil

import lightgbm as lgb
import numpy as np
import pytest
import safetensors.numpy

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.model.folder import STARTER, load_model
from hearthcast.stream.scoring import score_batch
from tests.support import PAPER_MODEL, busy_state, decoded, lines, states


def scores_of(blend, some):
    return score_batch(blend, Batch.of_messages([lines(some)])).scores["win_probability"].to_numpy()


@pytest.fixture(scope="module")
def paper():
    return load_model(PAPER_MODEL)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PAPER_MODEL, tmp_path / "model")


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_folder_of_format_1_scores_the_weighted_mean_of_lightgbm_and_the_net(paper):
    some = states(600)
    matrix, _ = paper.featurize(decoded(lines(some)).states)
    feature = dict(zip(paper.manifest.features, matrix, strict=True))
    members = {member.file.partition("-")[0]: member for member in paper.manifest.members}

    def forest(name):
        booster = lgb.Booster(model_file=PAPER_MODEL / members[name].file)
        return booster.predict(np.column_stack([feature[one] for one in booster.feature_name()]), raw_score=True)

    heroes = [feature[f"{side}.hero_card_id"] == code for side in ("pl", "op") for code in range(9)]
    values = np.array([feature[name] for name in members["net"].features if "hero" not in name] + heroes, float)
    weights = safetensors.numpy.load_file(PAPER_MODEL / members["net"].file)
    for layer in range(3):
        values = weights[f"layers.{layer}.weight"] @ values + weights[f"layers.{layer}.bias"][:, None]
        values = np.maximum(values, 0) if layer < 2 else np.exp(values)
    early = members["early"].scale * forest("early") + members["early"].shift
    main = np.where(feature["turn"] <= 2, early, forest("main"))
    expected = 0.3 / (1 + np.exp(-main)) + 0.3 / (1 + np.exp(-forest("second"))) + 0.4 * values[1] / values.sum(0)
    np.testing.assert_allclose(scores_of(paper, some), expected, atol=1e-5)


def test_starter_scores_the_weighted_mean_of_lightgbm_and_the_net(starter):
    some = states(600)
    feature = dict(zip(starter.manifest.features, starter.featurize(decoded(lines(some)).states)[0], strict=True))
    *forests, net = starter.manifest.members
    heroes = [feature[f"{side}.hero_card_id"] == code for side in ("pl", "op") for code in range(9)]
    values = np.array([feature[name] for name in net.features if "hero" not in name] + heroes, float)
    weights = safetensors.numpy.load_file(STARTER / net.file)
    for layer in range(3):
        values = weights[f"layers.{layer}.weight"] @ values + weights[f"layers.{layer}.bias"][:, None]
        values = np.maximum(values, 0) if layer < 2 else np.exp(values)
    expected = net.weight * values[1] / values.sum(0)
    for forest in forests:
        booster = lgb.Booster(model_file=STARTER / forest.file)
        raw = booster.predict(np.column_stack([feature[one] for one in booster.feature_name()]), raw_score=True)
        expected += forest.weight / (1 + np.exp(-forest.scale * raw))
    np.testing.assert_allclose(scores_of(starter, some), expected, atol=1e-5)


def test_starters_cards_are_those_that_stored_decks_were_told_apart_by(starter, paper):
    before = paper.featurize.cards.table
    assert starter.featurize.cards.table.select(before.column_names).equals(before)


def test_score_depends_on_neither_the_batch_nor_labels_and_names(starter):
    some = states(300)
    together = scores_of(starter, some)
    fields = ("gamestate_id", "turn", "player", "opponent", "active", "first")
    bare = [{name: state[name] for name in fields if name in state} for state in some]
    np.testing.assert_array_equal(scores_of(starter, bare), together)
    np.testing.assert_allclose([scores_of(starter, [state])[0] for state in some[:30]], together[:30], atol=1e-6)


def test_extreme_state_still_gets_a_probability(starter):
    state = busy_state()
    state["player"]["hero"].update(hp=-(2**31), hero_card_id="unheard of")
    state["opponent"]["played_cards"][0].update(attack=2**31 - 1, name="Unheard Of", id=0)
    assert 0 <= scores_of(starter, [state])[0] <= 1


def test_folder_opens_by_uri(folder, paper):
    assert load_model(folder.as_uri()).version == paper.version


@pytest.mark.parametrize("name", ["manifest.json", "cards.parquet"])
def test_link_out_of_the_folder_is_refused_and_so_is_a_pipe(folder, name):
    (folder / name).symlink_to((folder / name).rename(folder.with_name(f"model-{name}")))
    with pytest.raises(HearthcastError, match=f"{name} is a link that leads out of its folder"):
        load_model(folder)
    (folder / name).unlink()
    os.mkfifo(folder / name)
    with pytest.raises(HearthcastError, match=f"{name} is not a plain file"):
        load_model(folder)


def test_kubernetes_volume_opens_also_through_a_link_to_it(folder, tmp_path, paper):
    (volume := tmp_path / "volume").mkdir()
    (volume / "..data").symlink_to(folder.rename(volume / "..2027_01_02").name)
    for file in PAPER_MODEL.iterdir():
        (volume / file.name).symlink_to(f"..data/{file.name}")
    (tmp_path / "current").symlink_to(volume)
    assert load_model(tmp_path / "current").version == paper.version


@pytest.mark.parametrize("name", ["net-f0-s0.safetensors", "main-f0-s0.txt", "cards.parquet", "reference.parquet"])
def test_pickle_in_the_place_of_a_file_is_refused_and_never_run(folder, tmp_path, name):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder / name).write_bytes(data := pickle.dumps(MakesAFolder()))
    edit_manifest(folder, lambda manifest: manifest["checksums"].update({name: hashlib.sha256(data).hexdigest()}))
    with pytest.raises(HearthcastError, match=f"model {folder}"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()


def test_damaged_file_is_refused(folder):
    forest = folder / "main-f0-s0.txt"
    forest.write_bytes(forest.read_bytes().replace(b"leaf_value=-", b"leaf_value="))
    with pytest.raises(HearthcastError, match=r"main-f0-s0\.txt is damaged"):
        load_model(folder)
    checksum = hashlib.sha256(forest.read_bytes()).hexdigest()
    edit_manifest(folder, lambda manifest: manifest["checksums"].update({forest.name: checksum}))
    with pytest.raises(HearthcastError, match="scores its reference states differently"):
        load_model(folder)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda manifest: manifest.update(format=99), "upgrade"),
        (lambda manifest: manifest["members"][0].update(weight=0.5), "blend scores its reference states"),
        (lambda manifest: manifest["heroes"].reverse(), "reference states"),
        (lambda manifest: manifest["checksums"].update({"../secret": "0"}), "checksums"),
        (lambda manifest: manifest["checksums"].pop("cards.parquet"), "cards.parquet"),
    ],
)
def test_altered_manifest_is_refused(folder, edit, cause):
    edit_manifest(folder, edit)
    with pytest.raises(HearthcastError, match=cause):
        load_model(folder)
