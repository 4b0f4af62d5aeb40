"""The options of a nightly run."""

from dataclasses import dataclass
from typing import Annotated

import typer

from hearthcast.stream.commands.options import HALF_LIFE_DAYS, Cards, HalfLife


@dataclass(frozen=True)
class Settings:
    cards: Cards = None
    min_held_out: Annotated[
        int, typer.Option(min=30, help="The fewest held-out games on which a candidate is judged.")
    ] = 200
    margin: Annotated[
        float, typer.Option(min=0, max=1, help="How much more log loss than the incumbent's must be ruled out.")
    ] = 0.005
    half_life: HalfLife = HALF_LIFE_DAYS
    min_new_games: Annotated[
        int, typer.Option(min=0, help="Retrain the state blend once so many new games have states and a result.")
    ] = 1000
    max_states: Annotated[int, typer.Option(min=1000, help="Train it on at most so many states, the newest.")] = 500_000
    folds: Annotated[int, typer.Option(min=1, max=9, help="How many of its nine folds to train.")] = 9
    seeds: Annotated[int, typer.Option(min=1, help="How many times to train each fold.")] = 1
