import json

import jsonschema
import pytest

from hearthcast.schemas.published import published_schemas
from tests.support import ROOT, busy_state, decoded, line, sample


def validator(kind):
    return jsonschema.Draft202012Validator(json.loads(published_schemas()[f"{kind}.schema.json"]))


def test_published_files_are_what_make_schemas_writes():
    assert {path.name: path.read_text() for path in (ROOT / "docs/schemas").iterdir()} == published_schemas()


@pytest.mark.parametrize("kind", ["state", "result", "deck"])
def test_simulated_events_fit_their_own_schema_only(kind):
    for other in ("state", "result", "deck"):
        assert {validator(other).is_valid(event) for event in sample(kind, 30)} == {other == kind}


def test_schema_and_decoder_require_the_same_fields():
    state, schema, verdicts = busy_state(), validator("state"), set()
    player = state["player"]
    for holder in (
        state,
        player,
        player["hero"],
        player["stats"],
        player["hand"][0],
        player["played_cards"][0],
    ):
        for name in list(holder):
            value = holder.pop(name)
            verdicts.add(accepted := len(decoded(line(state)).states) == 1)
            assert schema.is_valid(state) == accepted, name
            holder[name] = value
    assert verdicts == {True, False}
