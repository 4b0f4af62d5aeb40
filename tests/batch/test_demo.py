import re

from hearthcast.batch.demo.replay import GAMES
from tests.recount import Recount
from tests.support import ROOT, hearthcast, sample, wait_for


def test_demo_prints_its_address_and_the_true_tier_list_and_keeps_nothing(tmp_path):
    recount = Recount([*sample("deck"), *sample("result"), *sample("state")])
    shown = hearthcast("demo", "--exit", cwd=tmp_path).stdout
    assert re.search(r"http://127\.0\.0\.1:\d+", shown)
    assert f"Scored {len(recount.states):,} states" in shown
    assert f"{len(recount.states):,} simulated states" in (ROOT / "README.md").read_text()
    name, rate, games, predicted = re.search(r"1 +(d\d+) +\w+ +([\d.]+)% .* (\d+) +([\d.]+)% *\n", shown).groups()
    assert 60 < float(predicted) < 100
    wins, losses, _ = recount.outcomes(lambda side: side["deck"])[recount.codes["fireplace", name]]
    assert (rate, int(games)) == (f"{100 * wins / (wins + losses):.1f}", wins + losses)
    assert not list(tmp_path.iterdir())
    assert GAMES.stat().st_size <= 3_000_000


def test_demo_keeps_serving_with_games_in_play_until_it_is_stopped(start):
    demo = start("demo").ready()
    wait_for(lambda: "being played now" in demo.log, "the replay")
    wait_for(lambda: any(game["winner"] is None for game in demo.get("/v1/live")["items"]), "a game in play")
    assert demo.stop() == 0
