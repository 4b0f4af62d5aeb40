"""The deck model's loop, through a real server: results, a nightly run, predictions, a swap and a rollback."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from hearthcast.batch.nightly.job import run_nightly
from hearthcast.batch.nightly.settings import Settings
from hearthcast.batch.nightly.stores import LiveStore
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.folder import load_deck_model
from hearthcast.stream.registry.kinds import DECKS
from hearthcast.stream.registry.registry import Registry, folder_in
from tests.batch.test_nightly import held_out
from tests.leagues import HEROES, League
from tests.services import Service
from tests.support import hearthcast, line, read_csv, wait_for

LEAGUE, PLAYED = League.of(70), np.arange(60)


def results(table, run="farm"):
    return [{"type": "result", "run": run, **game} for game in table.to_pylist()]


def decks(run="farm"):
    return [LEAGUE.deck(number) | {"run": run} for number in range(70)]


class Farm:
    def __init__(self, folder):
        self.cards, self.data = LEAGUE.write(folder)[1], folder / "data"
        self.server = Service(folder, "serve", "--data", self.data, "--cards", self.cards)
        self.games = results(LEAGUE.play_at_random(PLAYED, 12_000))

    def night(self):
        run = run_nightly(LiveStore(self.server.url), None, Settings(cards=self.cards))
        assert run.error is None
        return run.verdicts[1]

    def rate(self, body, status=200, **query):
        answer = self.server.http.post("/v1/rate", content=body, params=query)
        assert answer.status_code == status, answer.text
        return answer

    def wait_to_serve(self, version):
        wait_for(lambda: self.server.metric("hearthcast_model_info", kind="decks", version=version), version)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """A server with a first deck model. A run in which every result is upside down is excluded."""
    farm = Farm(tmp_path_factory.mktemp("farm"))
    try:
        server = farm.server.ready()
        server.post([*decks(), *farm.games[:500]])
        assert "--min-held-out" in farm.night().reason
        assert "no deck model yet" in farm.rate(line(LEAGUE.deck(0)), 409).text
        assert {deck["predicted"] for deck in server.items("/v1/decks")} == {None}
        upside_down = replace(LEAGUE, strength=-LEAGUE.strength).play_at_random(PLAYED, 12_000)
        server.post([*farm.games, *decks("bad"), *results(upside_down, "bad")])
        server.http.put("/v1/runs/bad/excluded").raise_for_status()
        farm.first = farm.night()
        farm.wait_to_serve(farm.first.candidate)
        yield farm
    finally:
        farm.server.process.kill()
        farm.server.process.wait()


def test_first_model_beats_a_constant_on_a_tenth_that_it_never_saw(farm):
    tenth, rest = held_out(farm.games)
    (comparison,) = farm.first.comparisons
    assert (farm.first.outcome, comparison.role, comparison.games) == ("promoted", "constant", len(tenth))
    assert farm.first.counts["Games trained on"] == len(rest)
    assert (
        farm.server.metric("hearthcast_nightly_log_loss", kind="decks", model="candidate") == comparison.candidate_loss
    )
    assert "no new game" in farm.night().reason


def test_tier_list_and_deck_pages_have_predictions_for_played_and_unplayed_decks(farm):
    truth = LEAGUE.rates(PLAYED)
    for query, true in (({}, truth.mean(1)), ({"bot": "bot1"}, truth[:, 1])):
        listed = {deck["name"]: deck for deck in farm.server.items("/v1/decks", **query)}
        assert np.mean([abs(listed[f"d{at}"]["predicted"] - rate) for at, rate in enumerate(true)]) < 0.025
    assert listed["d69"]["win_rate"] is None
    assert listed["d69"]["predicted_low"] < listed["d69"]["predicted"] < listed["d69"]["predicted_high"]
    by_bot = {one["bot"]: one["predicted"] for one in farm.server.get("/v1/decks/d7")["by_bot"]}
    assert by_bot["bot1"] == pytest.approx(listed["d7"]["predicted"], abs=1e-4)
    assert farm.server.items("/v1/decks", bot="nobody")[0]["predicted"] is None


def test_matchups_are_predicted_better_than_they_are_observed(farm):
    pairs = farm.server.items("/v1/matchups", by="deck", top=60, min_games=0)
    assert len(pairs) == 3600
    assert any(pair["win_rate"] is None for pair in pairs)
    numbers = [(int(pair["player_name"][1:]), int(pair["opponent_name"][1:])) for pair in pairs]
    true = [LEAGUE.rates([other], [deck]).mean() for deck, other in numbers]
    assert np.abs(np.subtract([pair["predicted"] for pair in pairs], true)).mean() < 0.035
    for pair in farm.server.items("/v1/matchups", bot="bot0"):
        hero, other = (HEROES.index(pair[side]) for side in ("player", "opponent"))
        assert pair["predicted"] == pytest.approx(
            LEAGUE.rates(PLAYED[other::3], PLAYED[hero::3])[:, 0].mean(), abs=0.03
        )


def test_cards_come_with_their_effects(farm):
    cards = farm.server.items("/v1/cards", sort="effect")
    effects = [card["effect"] for card in cards]
    assert effects == sorted(effects, reverse=True)
    assert all(card["effect_low"] < card["effect"] < card["effect_high"] for card in cards)
    assert np.corrcoef(effects, [LEAGUE.worth[card["dbf_id"] - 100] for card in cards])[0, 1] > 0.75


def test_any_list_is_rated_in_any_spelling(farm):
    stored = farm.server.get("/v1/decks/d69")
    answer = farm.rate(f"### Mine\n# Class: Druid\n{stored['code']}\n", swaps=2).json()
    assert (answer["model"], answer["decks"][0]["deck"]) == (farm.first.candidate, stored["deck"])
    assert [(one["deck"], one["bot"]) for one in answer["rates"][:1]] == [("Mine", None)]
    assert answer["rates"][0]["win_rate"] == pytest.approx(stored["predicted"], abs=1e-4)
    assert [swap["change"] > 0 for swap in answer["decks"][0]["swaps"]] == [True, True]
    for body in ({"code": stored["code"]}, {"decks": [stored["code"]]}, [LEAGUE.deck(69)]):
        rows = read_csv(farm.rate(line(body), format="csv").text)
        assert float(rows[0]["win_rate"]) == pytest.approx(stored["predicted"], abs=1e-4)
    assert farm.rate(stored["code"], against=stored["code"]).json()["rates"][0]["win_rate"] == pytest.approx(0.5)
    for body, query, message in (
        (stored["code"][:28], {}, "cut short"),
        (b"\xff", {}, "decode"),
        (b"", {}, "holds no deck"),
        (stored["code"], {"against_bot": "nobody"}, "knows no bot 'nobody'"),
    ):
        assert message in farm.rate(body, 422, **query).json()["detail"]


def test_command_rates_with_the_model_that_the_registry_serves(farm):
    rows = read_csv(hearthcast("rate", "-", "--model", farm.data / "models", input=line(LEAGUE.deck(69))).stdout)
    assert float(rows[0]["win_rate"]) == pytest.approx(farm.server.get("/v1/decks/d69")["predicted"], abs=1e-4)
    with pytest.raises(HearthcastError, match="no promoted model of states"):
        folder_in(str(farm.data / "models"), "states")


def test_snapshot_trains_the_model_from_the_command_line(farm, tmp_path):
    snapshot = farm.server.http.post("/v1/snapshots").json()["path"]
    hearthcast("train", "decks", "--snapshot", snapshot, "--cards", farm.cards, "--out", tmp_path / "model")
    training = load_deck_model(tmp_path / "model").manifest.training
    assert (training.games, training.played_decks, training.decks) == (12_000, 60, 70)


def test_games_that_waited_for_their_decks_count_as_new(farm, tmp_path):
    def night():
        return run_nightly(LiveStore(farm.server.url), str(tmp_path / "models"), Settings(cards=farm.cards)).verdicts[1]

    farm.server.post(results(LEAGUE.play_at_random(PLAYED, 500, seed=9), "late"))
    assert [night().outcome for _ in range(2)] == ["promoted", "skipped"]
    farm.server.post(decks("late"))
    assert 400 < night().counts["New among them"] < 500


def test_model_that_has_met_a_new_bot_takes_over_under_traffic_and_is_rolled_back(farm):
    newcomer = replace(LEAGUE, strength=LEAGUE.strength + np.array([0, 2]), bots=["bot0", "<b>new</b>"])
    farm.server.post(results(newcomer.play_at_random(PLAYED, 5000, seed=5, first_id=10**6)))
    stop, body, answers = threading.Event(), line(LEAGUE.deck(0)), []

    def traffic():
        while not stop.wait(0.05):
            answer = farm.rate(body).json()
            answers.append((answer["model"], len(answer["rates"])))

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(traffic)
        try:
            second = farm.night()
            assert (second.outcome, second.comparisons[0].role) == ("promoted", "incumbent")
            wait_for(lambda: sending.done() or answers[-1][0] == second.candidate, "the swap")
            Registry(farm.data / "models").rollback(DECKS)
            wait_for(lambda: sending.done() or answers[-1][0] == farm.first.candidate, "the rollback")
        finally:
            stop.set()
    sending.result()
    assert set(answers) == {(farm.first.candidate, 3), (second.candidate, 4)}
