import gzip
import json

import pytest

from hearthcast.schemas.cards import load_cards
from hearthcast.schemas.errors import HearthcastError

CARD_DEFS = """<?xml version="1.0" encoding="utf-8"?>
<CardDefs build="1">
<Entity CardID="CS2_106" ID="401" version="2">
  <Tag enumID="185" name="CARDNAME" type="LocString"><enUS>Fiery War Axe</enUS></Tag>
  <Tag enumID="47" name="ATK" type="Int" value="3"/>
  <Tag enumID="48" name="COST" type="Int" value="2"/>
  <Tag enumID="187" name="DURABILITY" type="Int" value="2"/>
  <Tag enumID="199" name="CLASS" type="Int" value="10"/>
  <Tag enumID="202" name="CARDTYPE" type="Int" value="7"/>
  <Tag enumID="203" name="RARITY" type="Int" value="2"/>
  <Tag enumID="321" name="COLLECTIBLE" type="Int" value="1"/>
  <Tag enumID="184" name="CARDTEXT" type="LocString"><enUS>[x]&lt;b&gt;Windfury&lt;/b&gt;
Deal $2_damage.</enUS></Tag>
  <Tag enumID="189" name="WINDFURY" type="Int" value="1"/>
  <Power definition="x"><PlayRequirement reqID="11" param=""/></Power>
</Entity>
</CardDefs>
"""
AXE = {"id": "CS2_106", "dbfId": 401, "name": "Fiery War Axe", "type": "WEAPON", "cardClass": "WARRIOR"}
AXE |= {"rarity": "FREE", "collectible": True, "cost": 2, "attack": 3, "durability": 2}
AXE |= {"text": "<b>Windfury</b>\nDeal $2\u00a0damage.", "mechanics": ["WINDFURY"], "playRequirements": {"REQ_11": 0}}


def test_both_kinds_of_card_file_give_the_same_table(tmp_path):
    (tmp_path / "CardDefs.XML").write_text(CARD_DEFS)
    (tmp_path / "cards.json").write_text(json.dumps([AXE], indent=2), encoding="utf-8-sig")
    table = load_cards(tmp_path / "cards.json")
    assert table == load_cards(tmp_path / "CardDefs.XML")
    assert table.select(["attack", "health", "card_class", "text"]).to_pylist() == [
        {"attack": 3, "health": 2, "card_class": "WARRIOR", "text": "Windfury Deal 2 damage."}
    ]


@pytest.mark.parametrize(
    "card",
    [
        {key.upper(): value for key, value in AXE.items()},
        AXE | {"type": "Weapon", "cardClass": "warrior", "rarity": "Free", "mechanics": ["Windfury"]},
        AXE | {"dbfId": 401.0, "cost": 2.0, "attack": "3", "collectible": 1},
        AXE | {"armor": None, "classes": None, "race": None, "name": {"enUS": AXE["name"], "deDE": "Axt"}},
    ],
    ids=["keys", "words", "numbers", "nulls and languages"],
)
def test_other_spelling_gives_the_same_card(card, tmp_path):
    (tmp_path / "clean.xml.gz").write_bytes(gzip.compress(CARD_DEFS.replace("\n", "\r\n").encode("utf-8-sig")))
    (tmp_path / "CARDS.JSON").write_text(json.dumps([card]))
    assert load_cards(tmp_path / "CARDS.JSON") == load_cards(tmp_path / "clean.xml.gz")


@pytest.mark.parametrize(("key", "value"), [("cost", 2.5), ("collectible", "no"), ("mechanics", "TAUNT")])
def test_doubtful_value_is_named_by_its_card_and_key(key, value, tmp_path):
    (tmp_path / "cards.json").write_text(json.dumps([AXE, AXE | {key: value}]))
    with pytest.raises(HearthcastError, match=rf"\[1\]\.{key}"):
        load_cards(tmp_path / "cards.json")


def test_default_cards_are_reduced_once_and_again_if_what_was_kept_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("hearthstone_data.get_carddefs_path", lambda: tmp_path / "CardDefs.xml")
    (tmp_path / "CardDefs.xml").write_text(CARD_DEFS)
    first = load_cards()
    (tmp_path / "CardDefs.xml").write_text(CARD_DEFS.replace("Fiery", "Chilly"))
    assert load_cards() == first
    (kept,) = tmp_path.glob("hearthcast/*")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert load_cards()["name"].to_pylist() == ["Chilly War Axe"]


def test_name_means_the_oldest_collectible_print(tmp_path):
    prints = [{"dbfId": 5, "collectible": False}, {"dbfId": 900}, {"dbfId": 2, "type": "ENCHANTMENT"}, {}]
    (tmp_path / "cards.json").write_text(json.dumps([AXE | changes for changes in prints]))
    assert load_cards(tmp_path / "cards.json")["dbf_id"].to_pylist() == [401, 900, 5]


@pytest.mark.parametrize(("name", "text"), [("a.json", "{"), ("a.json", "[]"), ("a.json", '{"a": 1}'), ("a.xml", "<a")])
def test_other_file_is_refused_by_name(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(HearthcastError, match=name):
        load_cards(tmp_path / name)
