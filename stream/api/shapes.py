"""The shapes of the API's answers, from which its OpenAPI description comes."""

from datetime import UTC, date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=UTC))]
HeroClass = Annotated[str, Field(alias="class")]


class Page[Item](BaseModel):
    items: list[Item]
    total: int | None = Field(description="How many items match; null where counting them would be slow.")
    next_offset: int | None = Field(description="The offset of the next page; null on the last.")


class Summary(BaseModel):
    states: int
    games: int
    decks: int
    rejected: int = Field(description="Of all runs: a refused record may not say which run it is from.")
    waiting_games: int = Field(description="Games that name a deck which is not yet defined.")


class Choices(BaseModel):
    """The values that the filters can take."""

    runs: list[str]
    bots: list[str]
    classes: list[str]


class Run(BaseModel):
    run: str
    states: int
    games: int
    waiting_games: int
    excluded: bool


class AwaitedDeck(BaseModel):
    run: str
    name: str
    games: int


class WinRate(BaseModel):
    games: int
    wins: int
    losses: int
    draws: int
    win_rate: float | None = Field(description="A fraction; a draw is half a win. Null with no games.")
    low: float = Field(description="Of the 95% Wilson interval.")
    high: float


class DeckLabel(BaseModel):
    deck: str = Field(description="The deck's id, which its class and list decide.")
    name: str = Field(description="Its first name; the start of its id if it has none.")
    hero_class: HeroClass


class Prediction(BaseModel):
    predicted: float | None = Field(description="The deck model's win rate against its field. Null with no model.")
    predicted_low: float | None = Field(description="Of its 95% interval.")
    predicted_high: float | None


class RankedDeck(Prediction, WinRate, DeckLabel):
    tier: int | None = Field(description="From 1, the best, to 4. Null with no games.")
    code: str


class DeckName(BaseModel):
    run: str
    name: str


class DeckCard(BaseModel):
    dbf_id: int
    name: str
    cost: int | None
    rarity: str | None
    copies: int


class ByBot(Prediction, WinRate):
    bot: str | None


class ByClass(WinRate):
    opponent_class: str | None


class BySeat(WinRate):
    first: bool


class ByDay(WinRate):
    day: date


class DeckPage(RankedDeck):
    names: list[DeckName]
    cards: list[DeckCard]
    by_bot: list[ByBot]
    by_opponent_class: list[ByClass]
    by_seat: list[BySeat]
    by_day: list[ByDay]


class Pairing(BaseModel):
    player: str = Field(description="A class, or a deck's id.")
    opponent: str
    player_name: str
    opponent_name: str
    player_class: str
    opponent_class: str


class Matchup(WinRate, Pairing):
    predicted: float | None = Field(description="By the deck model, over both seats. Null with no model.")


class CardLabel(BaseModel):
    dbf_id: int
    name: str
    cost: int | None
    rarity: str | None
    decks: int


class Card(WinRate, CardLabel):
    """The results of the decks that hold a card."""

    effect: float | None = Field(description="What the deck model says that a copy adds, over an average card.")
    effect_low: float | None = Field(description="Of its 95% interval.")
    effect_high: float | None


class Game(BaseModel):
    run: str
    game_id: str
    first: bool = Field(description="Whether `player` moved first.")
    player_deck: str | None = Field(description="As the farm named it.")
    opponent_deck: str | None
    player_deck_id: str | None = Field(description="Null while the deck is not defined.")
    opponent_deck_id: str | None
    player_class: str | None
    opponent_class: str | None
    player_bot: str | None
    opponent_bot: str | None
    winner: Literal["player", "opponent", "draw"] | None = Field(description="Null until the result comes.")
    played_at: Time = Field(description="With no result, when its first score was stored.")


class Point(BaseModel):
    gamestate_id: str
    turn: int
    win_probability: float = Field(description="For the game's `player`, whichever seat the state was seen from.")


class Swing(BaseModel):
    """The change from one point of a curve to the next."""

    point: int = Field(description="The later point's place in the curve, from 0.")
    turn: int
    change: float


class GameWithCurve(Game):
    curve: list[Point] = Field(description="Empty once the game has left the window.")
    swings: list[Swing] = Field(description="The three biggest, biggest first.")


class CalibrationBin(BaseModel):
    states: int
    predicted: float
    observed: float


class Figures(BaseModel):
    states: int
    auc: float | None
    log_loss: float
    brier: float
    calibration_error: float


class Quality(Figures):
    calibration: list[CalibrationBin]


class ByTurn(Figures):
    turn: int


class Model(BaseModel):
    version: str
    serving: bool = Field(description="Whether this server scores with it.")
    training: Quality | None = Field(description="Out of fold; known for the serving model.")
    live: Quality | None = Field(description="Of stored scores whose games have results.")
    by_turn: list[ByTurn]


class FeatureDrift(BaseModel):
    feature: str
    psi: float = Field(description="Population stability index: under 0.1 is slight, and over 0.25 is large.")
    training_mean: float | None
    live_mean: float | None


class Drift(BaseModel):
    model: str
    states: int = Field(description="How many of the latest sampled states were compared.")
    features: list[FeatureDrift] = Field(description="The most drifted first; empty with too few states.")


class Fault(BaseModel):
    record: int | None
    field: str | None
    reason: str
    detail: str


class StoredReject(Fault):
    origin: str
    excerpt: str
    rejected_at: Time


class RequestReject(Fault):
    line: int | None = None


class StateScore(BaseModel):
    run: str
    game_id: str | None
    gamestate_id: str
    turn: int
    win_probability: float


class Scores(BaseModel):
    model: str
    scores: list[StateScore]
    rejects: list[RequestReject]


class Beat(BaseModel):
    """A few seconds of the store's work."""

    at: Time
    states_per_second: float
    games_per_second: float
    rejects_per_second: float
    latency_p50: float | None = Field(description="Seconds from a state's publishing to its being stored.")
    latency_p99: float | None
    lag: int = Field(description="Ledger messages not yet stored; always 0 without Kafka.")


class ServiceHealth(BaseModel):
    source: Literal["kafka", "http"]
    ready: bool
    model: str
    file_bytes: int
    window_seconds: float
    sampled_states: int
    sample_share: float
    history: list[Beat]


class Snapshot(BaseModel):
    name: str
    path: str
    bytes: int
