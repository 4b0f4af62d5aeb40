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
