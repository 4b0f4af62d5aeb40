"""A deck model ready to rate lists, against its own field or any other."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.schemas.decks import CLASSES
from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.manifest import DeckManifest
from hearthcast.stream.decks.holdings import Holdings
from hearthcast.stream.decks.lists import Deck, DeckLists
from hearthcast.stream.decks.matchups import Entrants, Matchups, mean_chances
from hearthcast.stream.decks.paper_nets import paper_rates
from hearthcast.stream.decks.strengths import OUTLINE, Belief, Floats, Strengths
from hearthcast.stream.features.cards import CardIndex
from hearthcast.stream.quality import Z

UNNAMED_BOT = "(unnamed)"

Arrays = Mapping[str, NDArray[Any]]


class DeckModel:
    def __init__(self, manifest: DeckManifest, cards: CardIndex, arrays: Arrays, effects: pa.Table) -> None:
        self.manifest, self.version, self.cards, self.effects = manifest, manifest.version, cards, effects
        self.bots = [bot or UNNAMED_BOT for bot in manifest.bots]
        self.known: NDArray[np.intp] = arrays["known"]
        """The cards of the decks that it was trained with."""
        self.has_intervals = manifest.training.recipe == "best"
        self.believe = believer(cards, manifest.terms, len(self.bots), arrays)
        self.matchups = Matchups.from_arrays(arrays)
        self.played = Entrants(*(arrays[f"field.{name}"] for name in Entrants._fields))
        """An even sample of the played decks, with each bot."""
        self._played_bot = arrays["field.bot"]
        self._relative = self.has_intervals and manifest.training.source == "games"

    @cached_property
    def lists(self) -> DeckLists:
        return DeckLists(self.cards)

    def bot_number(self, name: str) -> int:
        if name not in self.bots:
            raise HearthcastError(f"the model knows no bot {name[:60]!r}; it knows {', '.join(self.bots[:20])}")
        return self.bots.index(name)

    def column_of(self, bot: str | None) -> int:
        """In `rates`."""
        return 0 if bot is None else self.bot_number(bot) + 1

    def entrants(self, decks: Sequence[Deck], deck: NDArray[np.intp], bots: Sequence[str]) -> Entrants:
        """Some of the decks, each with a bot as results name it. A bot that is new counts as the mean of all."""
        belief, numbers = self.belief_of(decks), {bot: number for number, bot in enumerate(self.manifest.bots)}
        means = np.column_stack([belief.mean, belief.mean.mean(1)])
        variances = np.column_stack([belief.variance, belief.variance.mean(1) + belief.mean.var(1)])
        bot = np.array([numbers.get(name, -1) for name in bots], np.intp)
        return Entrants.of(belief._replace(mean=means, variance=variances), deck, bot)

    def belief_of(self, decks: Sequence[Deck]) -> Belief:
        return self.believe(Holdings.of(decks, self.cards))

    def field(self, decks: Sequence[Deck] = (), bot: str | None = None) -> Entrants | None:
        """Opponents: these decks or else the played ones, with this bot or else with each.

        None is the field that a table's rates were measured against, which is not known.
        """
        if not decks and bot is None:
            return self.played if self._relative else None
        entrants = Entrants.of_all(self.belief_of(decks)) if decks else self.played
        bots = np.arange(len(entrants.strength)) % len(self.bots) if decks else self._played_bot
        return entrants if bot is None else entrants.take(np.flatnonzero(bots == self.bot_number(bot)))

    def rates(self, belief: Belief, field: Entrants | None) -> Floats:
        """By deck; by all bots, then each; and the rate, then the ends of its 95% interval."""
        entrants, (decks, bots) = Entrants.of_all(belief), belief.mean.shape

        # In a field of few decks, doubt of their strengths does not average out.
        doubt, rest = 0.0, field
        if field:
            doubt = float(field.variance.mean()) * min(bots / len(field.variance), 1)
            rest = field._replace(variance=np.maximum(field.variance - doubt, 0))

        def shifted(variances: Floats) -> Floats:
            spreads = np.sqrt(variances + doubt)
            ends = [entrants._replace(strength=entrants.strength + z * spreads, variance=0 * spreads) for z in (-Z, Z)]
            return np.column_stack([mean_chances(self.matchups, end, rest) for end in ends]).reshape(decks, bots, 2)

        rates = np.full((decks, bots + 1, 3), np.nan)
        rates[:, 1:, 0] = mean_chances(self.matchups, entrants, field).reshape(decks, bots)
        rates[:, 0, 0] = rates[:, 1:, 0].mean(1)
        if self.has_intervals:
            rates[:, 1:, 1:] = shifted(entrants.variance)
            rates[:, 0, 1:] = shifted(belief.variance_of_mean.repeat(bots)).mean(1)
            # Next to 0 or 1, a mean can lie beyond its own interval.
            rates[..., 0] = rates[..., 0].clip(rates[..., 1], rates[..., 2])
        return rates

    def rate(self, names: Sequence[str], decks: Sequence[Deck], field: Entrants | None) -> pa.Table:
        """A row for each deck with all bots, whose `bot` is null, and then one with each."""
        bots = [None, *(self.bots if self.manifest.bots != [""] else ())]
        figures = self.rates(self.belief_of(decks), field)[:, : len(bots)].reshape(-1, 3)
        return pa.table(
            {
                "deck": pa.array([name for name in names for _ in bots], pa.string()),
                "bot": pa.array(bots * len(names), pa.string()),
                **rate_columns(figures),
            }
        )

    def deck_matchups(self, decks: Sequence[Deck], bot: str | None) -> Floats:
        """Each deck, with this bot or with all, against each deck with all bots."""
        entrants, bots = Entrants.of_all(self.belief_of(decks)), len(self.bots)
        hands = range(bots) if bot is None else [self.bot_number(bot)]
        chances = (self.matchups.chances(entrants.take(slice(one, None, bots)), entrants) for one in hands)
        return np.mean([some.reshape(len(decks), -1, bots).mean(2) for some in chances], axis=0)

    def class_matchups(self, bot: str | None) -> Floats:
        """Likewise for the played decks of each of `CLASSES`. NaN where there are none."""
        players = self.field(bot=bot) or self.played
        ours, theirs = (side.style[:, : len(CLASSES)] for side in (players, self.played))
        with np.errstate(invalid="ignore"):
            return ours.T @ self.matchups.chances(players, self.played) @ theirs / np.outer(ours.sum(0), theirs.sum(0))

    def unseen_cards(self, deck: Deck) -> list[str]:
        rows = [self.cards.row_of_card(card["name"], card["dbf_id"]) for card in deck.cards]
        return [card["name"] for card, seen in zip(deck.cards, np.isin(rows, self.known), strict=True) if not seen]


def believer(
    cards: CardIndex, terms: Mapping[str, tuple[float, float]], bots: int, arrays: Arrays
) -> Callable[[Holdings], Belief]:
    """The paper's recipe has no terms. It gives only rates, which stand for strengths."""
    if terms:
        return Strengths(cards, terms, bots, arrays).believe

    def believe(decks: Holdings) -> Belief:
        rates = paper_rates(arrays, decks).clip(1e-6, 1 - 1e-6)
        mean = np.log(rates / (1 - rates))
        style = np.column_stack([decks.classes, np.zeros((decks.size, len(OUTLINE)))])
        return Belief(mean, np.zeros_like(mean), np.zeros(decks.size), style)

    return believe


def rate_columns(figures: Floats, names: Sequence[str] = ("win_rate", "low", "high")) -> dict[str, pa.Array]:
    """From a row for each rate. What is not known is null."""
    return {
        name: pa.array(one.astype(np.float64).round(5), mask=np.isnan(one))
        for name, one in zip(names, figures.T, strict=True)
    }
