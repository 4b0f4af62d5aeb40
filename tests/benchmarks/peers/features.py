"""The paper's features in NumPy. Fields are gathered from parsed JSON or from Arrow, and then share their formulas."""

from itertools import chain, compress, repeat
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

HERO = ("hp", "armor", "attack", "special_skill_used", "weapon_durability")
STATS = ("crystals_all", "crystals_current", "deck_count", "hand_count", "played_minions_count")
ON_BOARD = ("attack", "hp_current", "hp_max", "crystals_cost", "taunt", "can_attack")
IN_HAND = {
    "MINION": ("crystals_cost", "attack", "hp", "taunt", "freezing"),
    "SPELL": ("crystals_cost",),
    "WEAPON": ("crystals_cost", "attack"),
}
FIELDS = {"turn", "hero_card_id", "id", "name", "type", *HERO, *STATS, *ON_BOARD, *IN_HAND["MINION"]}

_COSTS = np.arange(1, 8, dtype=np.float32)[:, None]
_COST_NAMES = [f"cost{cost}" for cost in range(1, 8)]
_OF_A_SIDE = [
    *("hero_card_id", *HERO, *STATS),
    *("cum_attack", "cum_hp_cur", "cum_hp_max", "cum_crystals_cost", "num_taunt", "num_can_attack"),
    *("cum_attack_gain", "nocan_cum_attack", *_COST_NAMES),
    *("crystals_use", "cristal_turn_dif", "cum_hp_loss", "avg_hp_cur", "max_cost", "ids_count"),
]
_DENSE = [
    *(f"{side}.{name}" for side in ("pl", "op") for name in _OF_A_SIDE),
    *(f"m_{name}" for name in ("cum_crystals_cost", "cum_attack", "cum_hp", "num_taunt", "num_freezing")),
    *(f"m_{name}" for name in ("num_neutral_class", *_COST_NAMES, "num")),
    *(f"s_{name}" for name in ("cum_crystals_cost", *_COST_NAMES, "num")),
    *("w_cum_crystals_cost", "w_attack", "w_num", "turn"),
    *(f"pls.cum_attac_hp_dif{end}" for end in ("1", "2", "", "_by_turn")),
    *("pls.hp_dif", "pls.hp_dif_to_hp"),
]
_FAMILIES = ("pl_id", "op_id", "m_id", "s_id")


class Zone(NamedTuple):
    """Cards end to end: whose each is, its row in the card table, and a row of values for each field."""

    owners: np.ndarray
    cards: np.ndarray
    values: np.ndarray


def _gathered(objects, fields):
    values = map(itemgetter(*fields), objects)
    flat = np.fromiter(chain.from_iterable(values) if fields[1:] else values, np.int32, len(objects) * len(fields))
    return flat.reshape(-1, len(fields)).T.astype(np.float32, order="C")


def _flattened(lists):
    return list(chain.from_iterable(lists)), np.arange(len(lists)).repeat(np.fromiter(map(len, lists), np.intp))


def _columns(struct, fields):
    return np.array([struct.field(name).to_numpy(zero_copy_only=False) for name in fields], np.float32)


def _totals(zone, size, *rows):
    """For each row of values, its sum for each owner."""
    running = np.zeros((sum(map(len, rows)), len(zone.owners) + 1), np.float32)
    np.concatenate(rows, out=running[:, 1:])
    ends = running.cumsum(1).take(zone.owners.searchsorted(np.arange(size + 1)), 1)
    return ends[:, 1:] - ends[:, :-1]


def _by_cost(costs):
    return np.minimum(costs, 7) == _COSTS


class Features:
    """Gives a matrix with a row for each of a model's features. Its sums are exact for some thousands of states."""

    def __init__(self, manifest, cards_file):
        table = pq.ParquetFile(cards_file).read(["name", "dbf_id", "card_id", "attack", "card_class"]).to_pydict()
        self.unknown, self.by_name = len(table["name"]), {}
        rows = [self.by_name.setdefault(name, row) for row, name in enumerate(table["name"])]
        self.by_id = dict(zip(table["card_id"] + list(map(str, table["dbf_id"])), rows * 2, strict=True))
        self.own_attack = np.array([*table["attack"], None], np.float32)
        self.neutral = np.array([*(name == "NEUTRAL" for name in table["card_class"]), False])
        self.heroes = {hero: code for code, hero in enumerate(manifest["heroes"])}

        names = manifest["features"]
        # Cards that no feature counts are counted in a spare last row.
        self.spare, self.count_rows = len(names), np.full((len(_FAMILIES), self.unknown + 1), len(names))
        dense = {}
        for row, name in enumerate(names):
            family, _, card = name.partition(".")
            if family in _FAMILIES:
                self.count_rows[_FAMILIES.index(family), self.by_id[card]] = row
            else:
                dense[row] = _DENSE.index(name)
        self.dense_rows, self.dense = np.array(list(dense)), np.array(list(dense.values()))

    def of_objects(self, states):
        players = list(map(itemgetter("player"), states))
        sides = players + list(map(itemgetter("opponent"), states))
        heroes, stats, boards = zip(*map(itemgetter("hero", "stats", "played_cards"), sides), strict=True)
        codes = [self.heroes.get(str(hero["hero_card_id"]), np.nan) for hero in heroes]
        numbers = np.concatenate([np.array([codes], np.float32), _gathered(heroes, HERO), _gathered(stats, STATS)])
        minions, owners = _flattened(boards)
        zones = [Zone(owners, self._cards(minions), _gathered(minions, ON_BOARD))]
        hand, owners = _flattened(list(map(itemgetter("hand"), players)))
        types, cards = list(map(itemgetter("type"), hand)), self._cards(hand)
        for kind, fields in IN_HAND.items():
            wanted = [one == kind for one in types]
            among = np.frombuffer(bytes(wanted), bool)
            zones.append(Zone(owners[among], cards[among], _gathered(list(compress(hand, wanted)), fields)))
        return self._matrix(_gathered(states, ("turn",))[0], numbers, *zones)

    def of_columns(self, batch):
        sides = batch["player"], batch["opponent"]
        heroes, stats, boards = (
            pa.concat_arrays([side.field(name) for side in sides]) for name in ("hero", "stats", "played_cards")
        )
        codes = _looked_up(heroes.field("hero_card_id"), self.heroes, np.nan).astype(np.float32)
        numbers = np.concatenate([codes[None], _columns(heroes, HERO), _columns(stats, STATS)])
        zones = [self._zone(boards, ON_BOARD)]
        hands = batch["player"].field("hand")
        hand = self._zone(hands, IN_HAND["MINION"])
        types = _looked_up(hands.flatten().field("type"), {kind: code for code, kind in enumerate(IN_HAND)}, -1)
        for code, fields in enumerate(IN_HAND.values()):
            among = np.flatnonzero(types == code)
            zones.append(Zone(hand.owners[among], hand.cards[among], hand.values[: len(fields)].take(among, 1)))
        return self._matrix(batch["turn"].to_numpy().astype(np.float32), numbers, *zones)

    def _cards(self, objects):
        rows = list(map(self.by_name.get, map(itemgetter("name"), objects), repeat(-1)))
        cards = np.array(rows, np.intp)
        for place in (cards < 0).nonzero()[0].tolist():
            cards[place] = self.by_id.get(str(objects[place].get("id", "")), self.unknown)
        return cards

    def _zone(self, lists, fields):
        flat = lists.flatten()
        cards = _looked_up(flat.field("name"), self.by_name, -1).astype(np.intp)
        if len(unnamed := np.flatnonzero(cards < 0)):
            cards[unnamed] = _looked_up(flat.field("id").take(unnamed).fill_null(""), self.by_id, self.unknown)
        return Zone(np.arange(len(lists)).repeat(np.diff(lists.offsets.to_numpy())), cards, _columns(flat, fields))

    def _matrix(self, turn, numbers, board, minions, spells, weapons):
        """`numbers` and `board` hold all players, and then all opponents."""
        size = len(turn)
        _, hp, _, hero_attack, _, _, crystals, crystals_left, *_ = numbers
        attack, _, _, cost, _, can_attack = board.values
        gain = attack - self.own_attack[board.cards]
        gain[gain != gain] = 0
        totals = _totals(
            board, 2 * size, board.values, gain[None], (attack - attack * can_attack)[None], _by_cost(cost)
        )
        counts = np.bincount(board.owners, minlength=2 * size)
        dearest = np.zeros(2 * size, np.float32)
        np.maximum.at(dearest, board.owners, cost)
        pairs = np.sort((board.owners << 20 | board.cards)[board.cards != self.unknown])
        repeats = np.bincount(pairs[1:][pairs[1:] == pairs[:-1]] >> 20, minlength=2 * size)
        derived = [
            crystals - crystals_left,
            (crystals.reshape(2, -1) - turn).ravel(),
            totals[2] - totals[1],
            totals[1] / np.maximum(counts, 1),
            dearest,
            counts - repeats,
        ]
        sides = np.concatenate([numbers, totals, np.array(derived, np.float32)])
        threat, health = hero_attack + totals[0], hp + totals[1]
        ours, theirs, lead = threat[:size] - health[size:], threat[size:] - health[:size], hp[:size] - hp[size:]
        pressure = ours - theirs
        position = [turn, ours, theirs, pressure, pressure / np.maximum(turn, 1), lead, lead / np.maximum(hp[:size], 1)]
        parts = [sides[:, :size], sides[:, size:]]
        for zone, more in (
            (minions, (self.neutral[minions.cards][None], _by_cost(minions.values[0]))),
            (spells, (_by_cost(spells.values[0]),)),
            (weapons, ()),
        ):
            parts += _totals(zone, size, zone.values, *more), np.bincount(zone.owners, minlength=size)[None]

        matrix = np.zeros((self.spare + 1, size), np.float32)
        matrix[self.dense_rows] = np.concatenate([*parts, position], dtype=np.float32)[self.dense]
        side, owners = np.divmod(board.owners, size)
        cells = [
            self.count_rows[side, board.cards] * size + owners,
            self.count_rows[2][minions.cards] * size + minions.owners,
            self.count_rows[3][spells.cards] * size + spells.owners,
        ]
        np.add.at(matrix.reshape(-1), np.concatenate(cells), np.float32(1))
        return matrix[:-1]


def _looked_up(strings, known, default):
    encoded = strings.dictionary_encode()
    return np.array([known.get(one, default) for one in encoded.dictionary.to_pylist()])[encoded.indices.to_numpy()]
