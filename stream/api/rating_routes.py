"""Predicted win rates for any list, played or not."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.api import shapes
from hearthcast.stream.api.requests import CSV, Running, wants_csv
from hearthcast.stream.api.scoring_routes import with_body
from hearthcast.stream.decks.files import decks_in
from hearthcast.stream.decks.swaps import best_swaps
from hearthcast.stream.encoding.text import csv_text
from hearthcast.stream.registry.kinds import DECKS

router = APIRouter(prefix="/v1", tags=["decks"])

MAX_DECKS, MAX_DECKS_WITH_SWAPS = 5000, 10


class Estimate(BaseModel):
    win_rate: float
    low: float | None = Field(description="Of the 95% interval. Null from the paper's recipe.")
    high: float | None


class Rate(Estimate):
    deck: str = Field(description="The name that it was given, or else its code.")
    bot: str | None = Field(description="Null for all bots.")


class Swap(Estimate):
    remove: str
    add: str
    change: float
    code: str


class RatedDeck(shapes.DeckLabel):
    code: str
    cards: list[shapes.DeckCard]
    unseen_cards: list[str] = Field(description="Those that no deck held at training.")
    swaps: list[Swap]


class Ratings(BaseModel):
    model: str
    rates: list[Rate]
    decks: list[RatedDeck]


_BODY = {"text/plain": {"schema": {"type": "string"}}, "application/json": {"schema": {"type": ["object", "array"]}}}


@router.post(
    "/rate", response_model=Ratings, responses=CSV, openapi_extra={"requestBody": {"required": True, "content": _BODY}}
)
async def rate(
    request: Request,
    service: Running,
    swaps: Annotated[int, Query(ge=0, le=100, description="How many of each deck's best swaps to give.")] = 0,
    bot: Annotated[str | None, Query(description="The bot for which swaps are judged; by default, all.")] = None,
    against: Annotated[
        list[str] | None, Query(description="Deck codes: the field, instead of the played decks.")
    ] = None,
    against_bot: Annotated[str | None, Query(description="The field's bot, instead of each.")] = None,
    format: Annotated[Literal["json", "csv"] | None, Query(description="CSV holds only the rates.")] = None,
) -> Any:
    """Rate the decks in the body, which is read as a file of decks is: deck codes, or JSON."""
    if not (model := service.models.current(DECKS)):
        raise HTTPException(409, "there is no deck model yet; run `hearthcast nightly`, or promote one")

    def answer(body: bytes) -> Response:
        model.column_of(bot or None)
        named = decks_in(body.decode("utf-8-sig"), model.lists, "the body", MAX_DECKS + 1)
        if len(named) > (most := MAX_DECKS_WITH_SWAPS if swaps else MAX_DECKS):
            raise HTTPException(413, f"send at most {most:,} decks at once{' for swaps' if swaps else ''}")
        # A + that was not escaped in a query arrives as a space.
        codes = [code.replace(" ", "+") for code in against or () if code]
        opponents = decks_in("\n".join(codes), model.lists, "against") if codes else []
        field = model.field([one.deck for one in opponents], against_bot or None)
        rates = model.rate([one.name for one in named], [one.deck for one in named], field)
        if wants_csv(request, format):
            return Response(csv_text(rates), media_type="text/csv")
        decks = [
            {
                "deck": deck.id,
                "name": name,
                "class": deck.hero_class,
                "code": deck.code,
                "cards": deck.cards,
                "unseen_cards": model.unseen_cards(deck),
                "swaps": best_swaps(model, deck, swaps, field, bot or None).to_pylist() if swaps else [],
            }
            for name, deck, _ in named
        ]
        return JSONResponse({"model": model.version, "rates": rates.to_pylist(), "decks": decks})

    try:
        return await with_body(request, answer)
    except (HearthcastError, UnicodeDecodeError) as error:
        raise HTTPException(422, str(error)) from None
