"""What workers publish for others to read: scores and dead letters."""

from enum import StrEnum

from hearthcast.schemas.fields import (
    Choice,
    Field,
    Flag,
    Integer,
    ListOf,
    Number,
    Record,
    Text,
    Time,
    optional,
)


class Reason(StrEnum):
    """Why a record was refused."""

    EMPTY = "empty"
    MALFORMED = "malformed"
    MISSING_FIELD = "missing_field"
    WRONG_TYPE = "wrong_type"
    BAD_VALUE = "bad_value"
    TOO_LARGE = "too_large"
    CONFLICT = "conflict"


_COUNT = Integer(0, 2**63 - 1)

STATE_SCORE = Record(
    "score of a state",
    (
        Field("gamestate_id", Text(), "The state's id, as a string."),
        Field("turn", Integer(), "The state's turn."),
        Field("win_probability", Number(), "The chance that `player` wins, from 0 to 1."),
    ),
)

SCORE = Record(
    "score",
    (
        Field("run", Text(), "The farm or experiment."),
        optional("game_id", Text(), "The game's id, as a string; null for states that name no game."),
        Field("model", Text(), "The version of the model."),
        Field("scored_at", Time(), "When the states were scored."),
        Field("scores", ListOf(STATE_SCORE), "Some of the game's states, in the order that they were read."),
    ),
)

ORIGIN = Record(
    "origin",
    (
        Field("topic", Text(), "The topic of the message that held the record."),
        Field("partition", _COUNT, "Its partition."),
        Field("offset", _COUNT, "Its offset."),
        optional("record", _COUNT, "Which record of the message, from 1; null if all of it was refused."),
        optional("line", _COUNT, "The line of a JSON message on which the record starts, from 1."),
    ),
)

DEAD_LETTER = Record(
    "dead letter",
    (
        Field("origin", ORIGIN, "Where the record was read."),
        optional("field", Text(), "The field at fault, such as `player.hand[2].attack`."),
        Field("reason", Choice(tuple(reason.value for reason in Reason)), "The kind of fault."),
        Field("detail", Text(), "The fault, in words."),
        Field("payload", Text(), "The record's bytes. A row of an Arrow message is written as JSON."),
        Field("encoding", Choice(("utf-8", "base64")), "How `payload` holds the bytes."),
        Field("size", _COUNT, "How many bytes the record had."),
        Field("truncated", Flag(), "Whether `payload` was cut to fit. The origin still has it whole."),
        Field("rejected_at", Time(), "When the record was refused."),
    ),
)
