import json
import re

import jsonschema
import pytest

from hearthcast.stream.features import catalogue, tactics
from hearthcast.stream.metrics import StoreMetrics, WorkerMetrics
from tests.support import ROOT, decoded

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_every_feature_is_explained():
    papers = (catalogue.OF_A_SIDE, catalogue.OF_THE_HAND, catalogue.OF_THE_POSITION)
    for group in (*papers, tactics.OF_A_SIDE, tactics.OF_THE_HAND, tactics.OF_AN_ENTRANT):
        for name, feature in group.items():
            assert (name[-1].isdigit() and name.startswith("bot")) or f"| `{name}` | {feature.meaning} |" in page(
                "features.md"
            )


def test_documented_metrics_are_the_declared_ones():
    suffixes = {"counter": "_total", "info": "_info"}
    families = [*WorkerMetrics().registry.collect(), *StoreMetrics(lambda: None).registry.collect()]
    declared = {family.name + suffixes.get(family.type, "") for family in families}
    documented = set(re.findall(r"`(hearthcast_\w+)`", page("metrics.md")))
    assert documented == {name for name in declared if name.startswith("hearthcast_")}


def test_example_events_are_accepted_and_example_outputs_fit_their_schemas():
    state, others, score, letter = re.findall(r"```json\n(.*?)```", page("events.md"), re.S)
    events = decoded(state.encode(), others.encode())
    assert [len(table) for table in (events.states, events.results, events.decks, events.rejects)] == [
        1,
        1,
        2,
        0,
    ]
    for text, kind in ((score, "score"), (letter, "dead-letter")):
        jsonschema.validate(json.loads(text), json.loads(page(f"schemas/{kind}.schema.json")))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []
