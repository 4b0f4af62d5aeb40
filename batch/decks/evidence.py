"""What a deck model learns from: decks, and either their games or their rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decks.files import CODE, NamedDeck, loose_id
from hearthcast.stream.decks.lists import Deck, DeckLists
from hearthcast.stream.decoding.rejects import Fault


@dataclass(frozen=True)
class Games:
    """Each game's two entrants, by their seats."""

    first: NDArray[np.int32]
    second: NDArray[np.int32]
    won: NDArray[np.float32]
    """The first player's share of the win."""
    weight: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: slice | NDArray[np.bool_]) -> "Games":
        return Games(self.first[rows], self.second[rows], self.won[rows], self.weight[rows])


@dataclass(frozen=True)
class Evidence:
    """An entrant is a deck in the hands of a bot. `decks` also has those that no entrant plays."""

    decks: list[Deck]
    bots: list[str]
    deck: NDArray[np.intp]
    """Each entrant's deck; likewise its bot, and its weighted wins and games."""
    bot: NDArray[np.intp]
    wins: NDArray[np.float64]
    played: NDArray[np.float64]
    games: Games | None = None
    half_life: float | None = None

    @classmethod
    def of_games(
        cls, decks: list[Deck], bots: list[str], deck: NDArray[np.intp], bot: NDArray[np.intp], games: Games
    ) -> "Evidence":
        wins, played = np.zeros((2, len(deck)))
        for start in range(0, len(games), 2**20):
            some = slice(start, start + 2**20)
            weight, won = games.weight[some], games.won[some]
            for seat, share in ((games.first[some], won), (games.second[some], 1 - won)):
                wins += np.bincount(seat, weight * share, len(deck))
                played += np.bincount(seat, weight, len(deck))
        return cls(decks, bots, deck, bot, wins, played, games)

    def of_only(self, some: NDArray[np.bool_]) -> "Evidence":
        """As if only some of the games had been played."""
        assert self.games
        games, kept = self.games.take(some), np.zeros(len(self.deck), np.bool_)
        kept[games.first] = kept[games.second] = True
        number = kept.cumsum(dtype=np.int32) - 1
        games = replace(games, first=number[games.first], second=number[games.second])
        return Evidence.of_games(self.decks, self.bots, self.deck[kept], self.bot[kept], games)


class Roster:
    """Numbers decks and bots as they are met. Two names for one list are one deck."""

    def __init__(self, lists: DeckLists, named: Sequence[NamedDeck] = ()) -> None:
        self.lists = lists
        self.decks: list[Deck] = []
        self.bots: dict[str, int] = {}
        self._numbers: dict[str, int] = {}
        self._names: dict[str, dict[str | None, int]] = {}
        self._spellings: dict[str, set[str]] = {}
        for one in named:
            self.define(one)

    def define(self, named: NamedDeck) -> int:
        number = self._numbers.setdefault(named.deck.id, len(self.decks))
        if number == len(self.decks):
            self.decks.append(named.deck)
        # Two lists may share a name, as long as no result uses it.
        by_run = self._names.setdefault(named.name, {})
        by_run[named.run] = number if by_run.get(named.run, number) == number else -1
        self._spellings.setdefault(loose_id(named.name), set()).add(named.name)
        return number

    def knows(self, name: str) -> bool:
        return loose_id(name) in self._spellings or bool(CODE.fullmatch(name))

    def deck(self, name: str, run: str | None = None) -> int:
        alike = self._spellings.get(loose_id(name), set())
        # Letter case matters in a deck code.
        if len(alike) == 1 and not CODE.search(name):
            (name,) = alike
        by_run = self._names.get(name, {})
        found = {by_run[run]} if run in by_run else set(by_run.values())
        if -1 in found or len(found) > 1:
            raise HearthcastError(f"the deck name {name!r} is given to two different lists")
        if found:
            return found.pop()
        if not CODE.search(name):
            raise HearthcastError(f"the deck {name[:60]!r} is not defined; give its list with --decks")
        try:
            return self.define(NamedDeck(name, self.lists.from_code(name)))
        except (ValueError, Fault) as error:
            raise HearthcastError(f"the deck {name[:60]!r}: {error}") from None

    def bot(self, name: str | None) -> int:
        return self.bots.setdefault(name or "", len(self.bots))


def numbered(*columns: pa.Array) -> tuple[list[tuple[str | None, ...]], NDArray[np.intp]]:
    """The distinct rows of some columns, and which of them each row is."""
    encoded = [column.dictionary_encode(null_encoding="encode") for column in columns]
    shape = [len(one.dictionary) for one in encoded]
    combined = pa.array(np.ravel_multi_index([one.indices.to_numpy() for one in encoded], shape)).dictionary_encode()
    parts = np.unravel_index(combined.dictionary.to_numpy(), shape)
    values = [one.dictionary.take(part).to_pylist() for one, part in zip(encoded, parts, strict=True)]
    return list(zip(*values, strict=True)), combined.indices.to_numpy().astype(np.intp)
