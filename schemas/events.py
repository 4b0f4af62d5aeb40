"""What farms publish: states, results and decks. Columns, JSON Schema and validation all come from here."""

from hearthcast.schemas.fields import (
    Choice,
    Counts,
    Field,
    Flag,
    Id,
    Integer,
    ListOf,
    Record,
    Text,
    Time,
    optional,
)

_KEYWORDS = {
    "charge": "Can attack on the turn it is played.",
    "forgetful": "May attack the wrong enemy.",
    "freezing": "Freezes what it damages.",
    "shield": "Has Divine Shield.",
    "stealth": "Has Stealth.",
    "taunt": "Has Taunt.",
    "windfury": "Has Windfury.",
}
_NAME = Field("name", Text(), "The card's English name.")
_COST = Field("crystals_cost", Integer(), "Mana cost.")
_POISONOUS = optional("poisonous", Flag(), "Has Poisonous.")

HERO = Record(
    "hero",
    (
        Field("armor", Integer(), "Armor."),
        Field("attack", Integer(), "Attack, with any weapon's."),
        Field("hero_card_id", Id(), "Which hero. Models learn it as an opaque category."),
        Field("hp", Integer(), "Health, without armor."),
        Field("special_skill_used", Flag(), "Whether the hero power was used this turn."),
        Field("weapon_durability", Integer(), "Durability of the equipped weapon; 0 with none."),
    ),
)

STATS = Record(
    "stats",
    (
        Field("crystals_all", Integer(), "Mana crystals."),
        Field("crystals_current", Integer(), "Mana left this turn."),
        Field("deck_count", Integer(), "Cards left in the deck."),
        Field("fatigue_damage", Integer(), "The fatigue counter."),
        Field("hand_count", Integer(), "Cards in hand."),
        Field("played_minions_count", Integer(), "Minions on the board."),
        optional("spell_dmg_bonus", Integer(), "Spell Damage."),
    ),
)

MINION = Record(
    "minion on the board",
    (
        optional("id", Id(), "The card's dbfId or card id; used when its name is unknown."),
        _NAME,
        Field("attack", Integer(), "Attack now."),
        _COST,
        Field("hp_current", Integer(), "Health now."),
        Field("hp_max", Integer(), "Health when undamaged."),
        Field("can_attack", Flag(), "Whether it can attack now."),
        Field("frozen", Flag(), "Is Frozen."),
        *(Field(name, Flag(), doc) for name, doc in _KEYWORDS.items()),
        _POISONOUS,
    ),
)

_MINIONS, _WEAPONS = ("MINION",), ("WEAPON",)

HAND_CARD = Record(
    "card in hand",
    (
        Field("id", Id(), "The card's dbfId or card id; used when its name is unknown."),
        _NAME,
        Field("type", Choice(("MINION", "SPELL", "WEAPON", "HERO"), open=True), "The card's type."),
        _COST,
        Field("attack", Integer(), "Attack.", required=False, required_for=_MINIONS + _WEAPONS),
        Field("hp", Integer(), "Health.", required=False, required_for=_MINIONS),
        *(
            Field(name, Flag(), doc, False, required_for=_MINIONS + (_WEAPONS if name == "forgetful" else ()))
            for name, doc in _KEYWORDS.items()
        ),
        _POISONOUS,
        Field("durability", Integer(), "Durability.", required=False, required_for=_WEAPONS),
        Field("freeze", Flag(), "Freezes what it damages.", required=False, required_for=_WEAPONS),
    ),
)

_SIDE = (
    Field("hero", HERO, "The hero."),
    Field("stats", STATS, "Mana and card counts."),
    Field("played_cards", ListOf(MINION), "Minions on the board."),
)
_RUN = optional("run", Id(), "The farm or experiment.", default="default")
_FIRST = optional("first", Flag(), "Whether `player` moved first.", default=True)
_PLAYERS = (
    optional("player_deck", Id(), "A deck event's name, or a deck code."),
    optional("opponent_deck", Id(), "A deck event's name, or a deck code."),
    optional("player_bot", Id(), "The bot that plays `player`."),
    optional("opponent_bot", Id(), "The bot that plays `opponent`."),
)

STATE = Record(
    "state",
    (
        Field("gamestate_id", Id(), "Names the state within its game."),
        Field("turn", Integer(), "The round: both players' first turns are 1."),
        Field(
            "player",
            Record("player", (*_SIDE, Field("hand", ListOf(HAND_CARD), "Cards in hand."))),
            "The side whose chance of winning is scored.",
        ),
        Field("opponent", Record("opponent", _SIDE), "The other side, whose hand is hidden."),
        optional("game_id", Id(), "Names the game within its run."),
        _RUN,
        _FIRST,
        optional("active", Choice(("player", "opponent")), "Whose turn it is."),
        *_PLAYERS,
        optional("decision", Integer(0, 1), "For training: 1 if `player` won, else 0. Never a feature."),
    ),
)

RESULT = Record(
    "result",
    (
        Field("game_id", Id(), "Names the game within its run."),
        _RUN,
        Field("winner", Choice(("player", "opponent", "draw")), "Who won. A draw is half a win."),
        _FIRST,
        *_PLAYERS,
        optional("played_at", Time(), "When the game ended; by default, when it is ingested."),
    ),
)

DECK = Record(
    "deck",
    (
        Field("name", Id(), "What states and results of this run call the deck."),
        _RUN,
        optional("code", Text(), "The deck code. Give this, or `hero` and `cards`."),
        optional("hero", Text(), "The class, such as Mage."),
        optional("cards", Counts(), "Copies of each card, by its English name."),
    ),
)

EVENTS = {record.title: record for record in (STATE, RESULT, DECK)}
TYPE = optional("type", Choice(tuple(EVENTS)), "Which kind of event this is.", default="state")
