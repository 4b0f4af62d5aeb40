"""Files of decks, games and rates, as people save them."""

import difflib
import gzip
import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from hearthcast.batch.decks.evidence import Roster
from hearthcast.batch.decks.game_files import read_games
from hearthcast.batch.decks.games import gather_games
from hearthcast.batch.decks.rate_files import read_rates
from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.files import deck_of, read_decks
from hearthcast.stream.decks.lists import DeckLists
from hearthcast.stream.decoding import sheets
from hearthcast.stream.decoding.rejects import Fault
from hearthcast.stream.model.folder import starter_cards
from tests.leagues import League
from tests.support import table_of

LEAGUE = League.of(3)
LISTS = DeckLists(LEAGUE.index)
EVENTS = [LEAGUE.deck(number) for number in range(3)]
NAMED = [deck_of(event, LISTS) for event in EVENTS]
CODES = [one.deck.code for one in NAMED]

GAMES = """100001;A1;d0;B1;d1;PLAYER_0 WON
100002;B1;d1;A1;d2;PLAYER_1 WON
100003;A1;d2;A1;d0;PLAYER_1 WON
"""
RATES = "deck,win_rate,games\nd0,0.625,80\nd1,0.5,200\nd2,0.25,40\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def totals(evidence):
    rows = zip(evidence.deck, evidence.bot, evidence.wins.round(9), evidence.played, strict=True)
    return sorted((CODES.index(evidence.decks[deck].code), evidence.bots[bot], *sums) for deck, bot, *sums in rows)


def games_in(*paths, named=NAMED):
    roster = Roster(LISTS, named)
    return gather_games(read_games(paths, roster), roster)


def challenge_lines():
    for event in EVENTS:
        cards = {name: [copies] for name, copies in event["cards"].items()}
        yield json.dumps({"deckName": [event["name"]], "hero": [event["hero"]], "cards": cards})


@pytest.mark.parametrize(
    "text",
    [
        "\r\n".join(challenge_lines()),
        "\ufeff"
        + "\n\n".join(challenge_lines()).replace("'", "\N{RIGHT SINGLE QUOTATION MARK}").replace("[2]", "[2.0]"),
        "\n".join(challenge_lines()).replace("Warden's Card", "WARDEN'S  card").replace("Mage", "MAGE"),
        json.dumps(EVENTS, indent=2),
        json.dumps({"decks": [{"name": one.name, "code": one.deck.code} for one in NAMED]}),
        "\n".join(map(json.dumps, [{"type": "result", "game_id": 1, "winner": "draw"}, *EVENTS])),
        "".join(
            f"### d{at}\r\n# Class: Mage\r\n#\r\n{code}\r\n#\r\n# To use this deck, copy it\r\n"
            for at, code in enumerate(CODES)
        ),
        "Our decks\nname;code;win rate\n" + "".join(f"d{at};{code};0,5\n;;\n" for at, code in enumerate(CODES)),
        "".join(f'"{code}",d{at}\n' for at, code in enumerate(CODES)),
        "class,name,code\n" + "".join(f"#1 Mage,d{at},{code.rstrip('=')}\n" for at, code in enumerate(CODES)),
        "".join(f"\ufeff### d{at}\n{code}\n# To use this deck" for at, code in enumerate(CODES)),
        json.dumps([{"deck": one.name, "type": "Aggro", "code": one.deck.code} for one in NAMED]),
        "".join(
            json.dumps({key.upper(): value for key, value in one.items()}) for one in [{"gamestate_id": 1}, *EVENTS]
        ),
        "\n".join(challenge_lines()).replace("'", "\N{LEFT SINGLE QUOTATION MARK}"),
    ],
    ids=range(14),
)
def test_decks_in_any_layout_are_the_same_decks(saved, text):
    found = read_decks([str(saved(text))], LISTS)
    assert [(one.name, one.deck.id) for one in found] == [(one.name, one.deck.id) for one in NAMED]


def test_bare_code_names_itself_in_a_file_or_as_an_argument(saved):
    sources = [CODES[0], str(saved(f"{CODES[1]}\n")), str(saved(json.dumps(CODES[2:]), "list.json"))]
    assert [one.name for one in read_decks(sources, LISTS)] == CODES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n{"hero":"Mage","cards":{"Wardens Card 7":2}}', "file.csv:2: .*did you mean Warden's Card 7"),
        ('{"hero":"Wizard","cards":{"Warden\'s Card 7":2}}', "hero must be one of"),
        ('{"hero":"Mage","cards":{"Warden\'s Card 7":1.5}}', "must be a whole number"),
        ('{"hero":"Mage"', "file.csv:1: not JSON"),
        (f"{CODES[0]}\n{CODES[1][:28]}", "file.csv:2: the deck code is cut short"),
        (f"{CODES[0]}\nFireball", "file.csv:2: 'Fireball' is not one deck code"),
        (f"x{CODES[0]}\n{CODES[1]}", "file.csv:1: .* is not one deck code"),
        ("", "holds no deck"),
        (CODES[0].encode("utf-16"), "file.csv: cannot be read"),
        (CODES[0] + CODES[1], "file.csv:1: .* is not one deck code"),
        (json.dumps({"decks": CODES, "swaps": 3}), "`swaps` goes in the query"),
        ('{"hero":"Mage","cards":{"Warden\'s Card 7":1,"Warden\'s Card 7":1}}', 'Card 7" is given twice'),
        (f'{{"code":"{CODES[0]}","code":"{CODES[1]}"}}', "file.csv:1: code is given twice"),
        (json.dumps(EVENTS)[:-1], "never closed"),
        ("Our decks\n" + json.dumps(EVENTS, indent=1), "file.csv:3: JSON must start its file"),
        ('{"code":' + '{"a":' * 5000 + "1" + "}" * 5001, "file.csv:1: code must be one value"),
        (json.dumps({"code": CODES[0], "name": {"en": "Burn"}}), "name must be one value"),
        ('{"a":' * 500_000, "nested too deeply"),
        ('{"hero":"Mage","cards":' + "[" * 5000 + "]" * 5000 + "}", "file.csv:1: a deck needs"),
        (json.dumps({"code": CODES[0][:12] + "    " + CODES[0][12:]}), "character 13 is ' '"),
        (json.dumps({"code": CODES[0].rstrip("=") + "AAEBAQEW"}), "more follows its last card"),
        ("AA" + "/" * 5000, "over 2048 characters"),
    ],
    ids=range(22),
)
def test_bad_deck_is_named_with_its_line(saved, text, message):
    with pytest.raises(HearthcastError, match=message):
        read_decks([str(saved(text))], LISTS)


@pytest.mark.parametrize("text", ['{{"name": 100001.0, "code": "{}"}}', "100001.0;{}", "name,code\n100001.0,{}"])
def test_deck_numbered_by_a_spreadsheet_is_found_by_its_number(saved, text):
    named = read_decks([str(saved(text.format(CODES[0])))], LISTS)
    assert [one.name for one in named] == ["100001"]
    games = saved("1;A1;100001;A1;100001.0;PLAYER_0 WON")
    assert totals(games_in(games, named=named)) == [(0, "A1", 1, 2)]


def test_names_that_differ_only_in_case_are_two_decks_and_a_third_spelling_is_neither():
    roster = Roster(LISTS, [NAMED[0]._replace(name="Zoo"), NAMED[1]._replace(name="zoo")])
    assert [roster.deck("Zoo"), roster.deck("zoo")] == [0, 1]
    with pytest.raises(HearthcastError, match="'ZOO' is not defined"):
        roster.deck("ZOO")


@pytest.mark.parametrize("typed", ["Firebal", "Frost Bolt", "Leroy Jenkins", "Ragnaros, the Firelord"])
def test_nearest_name_is_the_one_that_a_search_of_all_cards_finds(typed):
    cards = starter_cards()
    names = cards.table.filter(cards.table["collectible"])["name"].to_pylist()
    with pytest.raises(Fault, match=f"did you mean {difflib.get_close_matches(typed, names, 1)[0]}"):
        DeckLists(cards).from_names("Mage", [(typed, 1)])


def test_renamed_card_is_known_by_both_its_names():
    lists = DeckLists(starter_cards())
    old, new = (
        [(name, 1) for name in names] for names in (["Succubus", "Mistress of Pain"], ["Felstalker", "Queen of Pain"])
    )
    assert lists.from_names("Warlock", old) == lists.from_names("Warlock", new)


def as_events(seat=True):
    for game, bot, deck, other_bot, other, winner in (line.split(";") for line in GAMES.splitlines()):
        sides = ("player", "opponent")[:: 1 if seat else -1]
        result = {"type": "result", "game_id": game, "first": seat, "winner": sides[int(winner[7])]}
        yield result | {
            f"{sides[0]}_deck": deck,
            f"{sides[0]}_bot": bot,
            f"{sides[1]}_deck": other,
            f"{sides[1]}_bot": other_bot,
        }


@pytest.mark.parametrize(
    "text",
    [
        GAMES,
        "\ufeff" + GAMES.replace("\n", "\r\n\r\n"),
        "Id,Gracz1,Talia1,Gracz2,Talia2,Wynik\n" + GAMES.replace(";", ",").replace("001,", "001.0,"),
        "Games of May, all bots\n\n" + GAMES.replace(";", "\t").replace("PLAYER_", "player_"),
        "Games;;;;;\n" + GAMES.replace("\n", "\n;;;;;\n  \n").replace(";d", " ; d"),
        GAMES.replace("\n", ";\n"),
        GAMES + GAMES.replace("001;", "001.0;"),
        GAMES.replace("d1", CODES[1]),
        "Winner,Opponent Deck,Opponent Bot,Player Deck,Player Bot,First\n"
        "opponent,d0,A1,d1,B1,0\nOPPONENT,d2,A1,d1,B1,true\nopponent,d0,A1,d2,A1,\n",
        "\n".join(map(json.dumps, as_events(seat=False))),
        "Patch,10.2\n,0,1,2,3,4,5\n"
        + "".join(f"{at},{row}\n" for at, row in enumerate(GAMES.replace(";", ",").splitlines())),
        GAMES.replace(";d", ";D").replace("001;", "001,00;"),
        "player_bot;player_deck;opponent_bot;opponent_deck;winner;note\n"
        + re.sub(r"\d+;(.*)", r'\1;"a note\non two lines"', GAMES),
    ],
    ids=range(13),
)
def test_games_in_any_layout_are_the_same_games(saved, text):
    evidence = games_in(saved(text))
    assert totals(evidence) == [(0, "A1", 2, 2), (1, "B1", 0, 2), (2, "A1", 1, 2)]
    assert evidence.games.won.tolist() == [1, 0, 0]


def test_events_may_define_their_decks_after_their_games_and_be_compressed(saved):
    packed = saved(gzip.compress("\n".join(map(json.dumps, [*as_events(), *EVENTS])).encode()), "games.jsonl.gz")
    assert totals(games_in(packed, named=())) == totals(games_in(saved(GAMES)))


def test_results_may_be_in_parquet(saved, tmp_path):
    pq.write_table(table_of(list(as_events())), tmp_path / "games.PARQUET")
    assert totals(games_in(tmp_path / "games.PARQUET")) == totals(games_in(saved(GAMES)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GAMES + "\n \n7;A1;d0;A1;d1;PLAYER_2 WON", "file.csv:6: winner is 'PLAYER_2 WON'"),
        ("1;A1;d0;A1;d1;nobody\n" + GAMES, "file.csv:1: winner is 'nobody'"),
        ("1;A1;d0;d1;PLAYER_0 WON\n" + GAMES, "file.csv:1: has 5 cells"),
        (GAMES + "7;A1;d0;A1", "file.csv:4: has 4 cells"),
        (GAMES + "7;A1;;A1;d1;draw", "file.csv:4: player_deck is ''"),
        (GAMES.replace("d2", "d9"), "the deck 'd9' is not defined"),
        (GAMES + "100002;B1;d1;A1;d2;PLAYER_0 WON", "games number 2 and 4 of the input have one id, and differ"),
        ("player_deck,opponent_deck,winner,played_at\nd0,d1,draw,31/01/2027", "file.csv:2: played_at"),
        (RATES, "games must be like"),
        ("", "games must be like"),
        ("1;A1;d0;A2;d1\n" + GAMES, "file.csv:1: has 5 cells"),
        ("g1;A1;d0;A2;d1;PLAYER_0 WINS\n" + GAMES, "file.csv:1: winner"),
        ("game_id;opponent_bot;opponent_deck;player_bot;deck;winner\n" + GAMES, "games must be like"),
        (GAMES.replace("3;A1", "3;a1"), "file.csv:3: player_bot is 'a1'; that may be 'A1'"),
        ('player_deck,opponent_deck,winner,note\nd0,d1,draw,"odd\nd1,d2,draw,\n', "file.csv:2: a quote is not closed"),
    ],
    ids=range(15),
)
def test_bad_game_is_named_and_never_dropped(saved, text, message):
    with pytest.raises(HearthcastError, match=message):
        games_in(saved(text))


def test_lines_are_counted_across_blocks(saved, monkeypatch):
    monkeypatch.setattr(sheets, "_BLOCK_BYTES", 256)
    text = "".join(f"{game};A1;d0;A1;d1;draw\n \n\n" for game in range(100))
    assert len(games_in(saved(text)).games) == 100
    with pytest.raises(HearthcastError, match=r"file\.csv:271: winner"):
        games_in(saved(text.replace("90;A1;d0;A1;d1;draw", "90;A1;d0;A1;d1;tie")))


def test_dates_in_a_table_age_its_games(saved):
    days = ["2020-01-15T10:00:00Z", "2020-01-15", "2020-01-01 23:59", ""]
    text = "player_deck,opponent_deck,winner,played_at\n" + "".join(f"d0,d1,draw,{day}\n" for day in days)
    np.testing.assert_allclose(games_in(saved(text)).games.weight, [1, 1, 0.5, 1])


def test_name_of_two_lists_is_refused_only_when_it_is_used(saved):
    assert len(games_in(saved(GAMES), named=[*NAMED, *(one._replace(name="x") for one in NAMED)]).games) == 3
    with pytest.raises(HearthcastError, match="'d0' is given to two different lists"):
        games_in(saved(GAMES), named=[*NAMED, NAMED[1]._replace(name="d0")])


@pytest.mark.parametrize(
    "text",
    [
        RATES,
        "\ufeffLadder, week 3\r\n\r\nGames;Deck;Win Rate\r\n80;d0;0,625\r\n;;\r\n200,0;d1;,5\r\n40;d2;0,25\r\n",
        "deck\twinrate\tgames\tnote\nd0\t62.5\t80\tfast, good\nd1\t50\t200\t\nd2\t25\t40\t\n",
        'deck,win_rate,games\nd0,"62,5 %",80\nd1,50%,200\nd2,0.25,40\n',
        RATES.partition("\n")[2],
        "Rates, March\n"
        + RATES.replace("0.5", "5.0e-01").replace("0.25", "25\u00a0%").replace("games", "Games Played"),
        "deck_name,deck_code,win_rate,games\n" + re.sub(r"d(\d)", lambda name: f"x,{CODES[int(name[1])]}", RATES[20:]),
        "d0;0,625;80\nd1;0,5;200\nd2;0,25;40\n",
        RATES.replace("d1,0.5,200", f"d1,0.4,100\n{CODES[1]},0.6,100\nd2,0.9,0"),
    ],
    ids=range(9),
)
def test_rates_in_any_layout_are_the_same_rates(saved, text):
    assert totals(read_rates(saved(text), Roster(LISTS, NAMED))) == [
        (0, "", 50, 80),
        (1, "", 100, 200),
        (2, "", 10, 40),
    ]


@pytest.mark.parametrize("text", ["A1;d0;60.0\nB1;d0;40.0\n", "deck,bot,win_rate\nd0,,0.5\nd0,A1,0.6\nd0,B1,0.4\n"])
def test_rates_by_bot_leave_out_the_row_for_all_bots(saved, text):
    assert totals(read_rates(saved(text), Roster(LISTS, NAMED))) == [(0, "A1", 600, 1000), (0, "B1", 400, 1000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RATES.replace("0.625", "62.5"), "file.csv:3: win_rate is '0.5'; .*may be a fraction or a percentage"),
        (RATES.replace("0.5", "140"), "no rate is over 100%"),
        (RATES.replace("0.5", "n/a"), "file.csv:3: win_rate is 'n/a'"),
        (RATES.replace("0.5", "0,5"), "file.csv:3: has 4 cells"),
        (RATES.replace("200", '"1,000"'), "no separator of thousands"),
        (RATES.replace("d2", "d9"), "file.csv:4: the deck 'd9' is not defined"),
        ("d0,62,80\nd1,50,200", "cannot tell its columns apart"),
        ("deck,win_rate\n", "no row beneath its header"),
        ("d0,\nd1,0.5\nd2,0.4", "file.csv:1: win_rate is ''"),
        ("0,d0,0.52\n1,d1,0.61", "cannot tell its columns apart"),
        ("deck,pilot,win_rate\nd0,a,0.3\nd0,b,0.6", "file.csv:3: deck is 'd0'; it has another rate above"),
        ("deck,win_rate\nd0,0.62%\nd1,0.5%", "file.csv:2: .*may be fractions with a % sign"),
        ("deck,games\nd0,80\nd1,40", "cannot tell its columns apart"),
        ("deck,loss rate\nd0,0.4\nd1,0.6", "cannot tell its columns apart"),
        ("deck,bot,win_rate\nd0,A1,0.4\nd1,a1,0.6", "file.csv:3: bot is 'a1'"),
    ],
    ids=range(15),
)
def test_doubtful_rate_is_never_guessed(saved, text, message):
    with pytest.raises(HearthcastError, match=message):
        read_rates(saved(text), Roster(LISTS, NAMED))
