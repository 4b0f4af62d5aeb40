"""Holds what the manual says to what exists. test_examples.py runs its examples."""

import json
import re
from functools import cache

import jsonschema
import pytest
import typer

from hearthcast.stream.cli import app
from hearthcast.stream.features import catalogue, tactics
from hearthcast.stream.metrics import StoreMetrics, WorkerMetrics
from tests.manual import PAGES, blocks, page, sections, spans, words_of
from tests.support import ROOT, decoded

each_page = pytest.mark.parametrize("name", PAGES)


@cache
def commands():
    """By their whole names, such as `models list`."""
    root, found = typer.main.get_command(app), {}
    for name in root.list_commands(None):
        command = root.get_command(None, name)
        found |= {f"{name} {part}".strip(): one for part, one in getattr(command, "commands", {"": command}).items()}
    return found


def options_of(name):
    return set(flags_in(" ".join(flag for one in commands()[name].params for flag in [*one.opts, *one.secondary_opts])))


def flags_in(text):
    return re.findall(r"(?<![\w-])--[a-z][\w-]*", text)


def code_on(name):
    """Each line of shell, and each span of code."""
    scripts = [code.replace("\\\n", " ") for _, code in blocks(page(name), "sh")]
    return [line for script in scripts for line in script.splitlines()], spans(page(name))


@each_page
def test_parser_accepts_every_command(name, monkeypatch):
    monkeypatch.setenv("HEARTHCAST_LOG_FORMAT", "text")  # Parsing sets it.
    lines, mentions = code_on(name)
    for text in lines + mentions:
        for start in re.finditer(r"(?:(?<![\w/-])hearthcast|run --rm store) (?=[a-z])", text):
            words = words_of(text[start.end() :])
            count = 1 if words[0] in commands() else 2
            command = commands()[" ".join(words[:count])]
            if words[count:] or text in lines:
                command.make_context(command.name, words[count:])


def test_reference_has_every_command_with_exactly_its_options():
    of_kafka = options_of("dead-letters") - {"--kafka"}
    assert of_kafka <= {*flags_in(page("workers.md")), *flags_in(page("commands.md"))}
    rows = re.findall(r"^\| `([a-z][a-z -]*[a-z])[^`]*` \| .* \| (`--.*) \|$", page("commands.md"), re.M)
    documented = {name: set(flags_in(options)) for name, options in rows}
    assert documented == {name: options_of(name) - of_kafka for name in commands()}


@each_page
def test_options_and_variables_exist(name):
    known = {flag for command in commands() for flag in options_of(command)} | {"--help"}
    variables = {"HEARTHCAST_" + flag[2:].upper().replace("-", "_") for flag in known} | {"HEARTHCAST_TEST_KAFKA"}
    assert set(re.findall(r"HEARTHCAST_\w+", page(name))) - variables == set()
    for script in [*ROOT.glob("tests/faults/*.py"), *ROOT.glob("tests/benchmarks/*.py")]:
        known |= set(re.findall(r'add_argument\(\s*"(--[\w-]+)"', script.read_text()))
    starts = ("--", *(f"{command} " for command in commands()))
    assert {flag for span in spans(page(name)) if span.startswith(starts) for flag in flags_in(span)} - known == set()


@each_page
def test_make_targets_files_and_modules_exist(name):
    lines, mentions = code_on(name)
    code = "\n".join(lines + mentions)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"^make ([\w-]+)", code, re.M)) - set(targets) == set()
    paths = re.findall(r"(?<![\w/])(?:schemas|stream|batch|tests|deploy|docs|\.ci)/[\w./-]*", code)
    modules = [module.replace(".", "/") for module in re.findall(r"-m (tests[\w.]+)", code)]
    assert [path for path in paths + modules if not ((ROOT / path).exists() or (ROOT / f"{path}.py").exists())] == []
    for defined, path in re.findall(r"`(\w+)`,? in `([\w/]+/\w+\.py)`", page(name)):
        assert re.search(rf"^(def |class )?{defined}\b", (ROOT / path).read_text(), re.M), f"{defined} in {path}"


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
    assert state == (ROOT / "docs/state.json").read_text()
    events = decoded(state.encode(), others.encode())
    assert [len(table) for table in (events.states, events.results, events.decks, events.rejects)] == [
        1,
        1,
        2,
        0,
    ]
    for text, kind in ((score, "score"), (letter, "dead-letter")):
        jsonschema.validate(json.loads(text), json.loads((ROOT / f"docs/schemas/{kind}.schema.json").read_text()))


@pytest.mark.parametrize("path", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_links_lead_to_a_file_and_a_heading(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in sections(target), f"{file}#{anchor}"


def test_readme_lists_every_page():
    assert {*re.findall(r"\(docs/([\w.]+)\)", sections(PAGES["README.md"])["manual"]), "README.md"} == set(PAGES)
