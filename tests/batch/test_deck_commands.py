"""`train decks` and `rate`, from the command line."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

from hearthcast.batch.folders import identity_of
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.folder import load_deck_model
from hearthcast.stream.model.folder import STARTER
from tests.leagues import League
from tests.support import ROOT, hearthcast, lines, read_csv

LEAGUE, PLAYED = League.of(100), np.arange(80)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the league's files, with its games as the challenge has them, and the model."""
    folder = tmp_path_factory.mktemp("league")
    rows = (map(str, game.values()) for game in LEAGUE.play_at_random(PLAYED, 20_000).to_pylist())
    text = "".join(";".join(row) + "\r\n" for row in rows)
    (folder / "games.csv").write_text(text.replace("player", "PLAYER_0 WON").replace("opponent", "PLAYER_1 WON"))
    shown = hearthcast(
        "train", "decks", *LEAGUE.write(folder), "--games", folder / "games.csv", "--out", folder / "model"
    )
    assert "20,000 games of 80 decks" in shown.stdout
    return folder


def rate(folder, *arguments, **options):
    return hearthcast("rate", *arguments, "--model", folder / "model", **options)


@pytest.fixture(scope="module")
def rates(folder):
    return read_csv(rate(folder, folder / "decks.json").stdout)


def test_every_deck_gets_its_rate_over_all_bots_and_with_each(rates):
    assert list(rates[0]) == ["deck", "bot", "win_rate", "low", "high"]
    found = {(row["deck"], row["bot"]): [float(row[name]) for name in ("low", "win_rate", "high")] for row in rates}
    figures = np.array([[found.pop((f"d{deck}", bot)) for bot in ("", *LEAGUE.bots)] for deck in range(100)])
    assert not found
    assert (np.diff(figures) > 0).all()
    np.testing.assert_allclose(figures[:, 0, 1], figures[:, 1:, 1].mean(1), atol=2e-5)
    assert np.abs(figures[:, 1:, 1] - LEAGUE.rates(PLAYED)).mean() < 0.025


def test_template_is_filled_in_its_own_order_in_percent(folder, rates, tmp_path):
    (tmp_path / "template.csv").write_bytes(b"bot1;d99;100.0\r\nBOT0;D3;100,0\r\nnew;d3;100.0\r\n")
    done = rate(folder, folder / "decks.json", "--template", tmp_path / "template.csv")
    known = {(row["bot"] or "new", row["deck"]): 100 * float(row["win_rate"]) for row in rates}
    filled = [line.split(";") for line in done.stdout.splitlines()]
    assert [row[:2] for row in filled] == [["bot1", "d99"], ["bot0", "d3"], ["new", "d3"]]
    assert [float(row[2]) for row in filled] == pytest.approx([known[tuple(row[:2])] for row in filled], abs=0.002)
    assert "no games of new" in done.stderr


def test_swap_of_a_piped_deck_can_be_rated_by_its_code_against_a_stated_field(folder, tmp_path):
    field = ["--against", folder / "decks.json", "--against-bot", "bot1"]
    piped = lines([LEAGUE.deck(0) | {"name": "=cmd()"}])
    swaps = read_csv(rate(folder, "-", "--swaps", 3, *field, input=piped).stdout)
    assert [swap["deck"] for swap in swaps] == ["'=cmd()"] * 3
    rate(folder, swaps[0]["code"], *field, "-o", tmp_path / "rates.parquet")
    first = pq.read_table(tmp_path / "rates.parquet").to_pylist()[0]
    assert (first["deck"], first["bot"]) == (swaps[0]["code"], None)
    assert first["win_rate"] == pytest.approx(float(swaps[0]["win_rate"]), abs=1e-4)


def test_effects_name_every_played_card(folder, tmp_path):
    rate(folder, "--effects", "-o", tmp_path / "effects.jsonl")
    effects = [json.loads(line) for line in (tmp_path / "effects.jsonl").read_text().splitlines()]
    assert sorted(card["dbf_id"] for card in effects) == (100 + np.flatnonzero(LEAGUE.copies[PLAYED].any(0))).tolist()


def test_card_newer_than_the_model_is_rated_once_its_card_file_is_named(folder, tmp_path):
    new = LEAGUE.cards[1] | {"dbfId": 9000, "id": "NEW", "name": "Warden's Giant", "cost": 2, "attack": 6, "health": 6}
    (tmp_path / "cards.json").write_text(json.dumps([*LEAGUE.cards, new]))
    deck = LEAGUE.deck(0)
    piped = lines([deck, deck | {"name": "giant", "cards": deck["cards"] | {new["name"]: 2}}])
    assert '-:2: cards has "Warden\'s Giant"' in rate(folder, "-", input=piped, status=2).stderr
    old, better = read_csv(rate(folder, "-", "--cards", tmp_path / "cards.json", input=piped).stdout)[::3]
    assert float(better["win_rate"]) > float(old["win_rate"])


def test_codes_with_cards_that_the_card_file_lacks_are_learnt_from_their_rates(folder, tmp_path):
    lists, truth = load_deck_model(folder / "model").lists, LEAGUE.rates(PLAYED).mean(1)
    listed = ([(100 + at, int(copies)) for at, copies in enumerate(row) if copies] for row in LEAGUE.copies)
    codes = [lists.from_ids("Mage", [*cards, (5000 + deck % 2, 2)]).code for deck, cards in enumerate(listed)]
    table = "".join(f"{code},{truth[deck] + 0.15 * (deck % 2):.3f},900\n" for deck, code in enumerate(codes))
    (tmp_path / "rates.csv").write_text("deck,win_rate,games\n" + table)
    arguments = ["--rates", tmp_path / "rates.csv", "--cards", folder / "cards.json", "--out", tmp_path / "model"]
    assert "2 cards are not in the card table" in hearthcast("train", "decks", *arguments).stderr
    effects = {card["name"]: card["effect"] for card in load_deck_model(tmp_path / "model").effects.to_pylist()}
    assert effects["Card 5001"] - effects["Card 5000"] == pytest.approx(0.075, abs=0.03)


def test_wrong_or_altered_model_is_refused(folder, tmp_path):
    with pytest.raises(HearthcastError, match="it is a model of states"):
        load_deck_model(STARTER)
    model = shutil.copytree(folder / "model", tmp_path / "model")
    arrays = safetensors.numpy.load_file(model / "arrays.safetensors")
    safetensors.numpy.save_file(arrays | {"level": arrays["level"] + 0.1}, model / "arrays.safetensors")
    with pytest.raises(HearthcastError, match=r"arrays\.safetensors is damaged"):
        load_deck_model(model)
    manifest = json.loads((model / "manifest.json").read_text())
    manifest["checksums"] = identity_of({name: (model / name).read_bytes() for name in manifest["checksums"]})[
        "checksums"
    ]
    (model / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(HearthcastError, match="rates its reference decks differently"):
        load_deck_model(model)


def test_folder_of_format_1_still_gives_the_rates_that_it_gave_when_it_was_written():
    model = load_deck_model(ROOT / "tests/batch/stored/decks-format-1")
    played = "AAEBAQEWZWdoaWpsbW93eIIBhAGFAYsBjgGRAZcBmgGgAawBrwGyAQR0gwGUAakBAAA="
    unplayed = "AAEBAQMcaGprbG1ub3Bydnl8fX+BAYMBhAGFAYYBhwGIAYkBigGLAZkBnAGrAbEBAZABAAA="
    rates = model.rates(model.belief_of([model.lists.from_code(code) for code in (played, unplayed)]), model.field())
    np.testing.assert_allclose(rates[:, 0], [[0.5057, 0.4525, 0.5590], [0.4772, 0.3821, 0.5733]], atol=5e-4)
