VENV ?= .venv
PYTHON ?= python$(shell cat .python-version)
BIN := $(abspath $(VENV))/bin

.PHONY: install demo links lint test faults soak kafka bench bench-gpu bench-decks bench-states bench-store schemas

# An environment may serve several checkouts in turn, so it notes which one it was installed from.
install:
	@test -x $(BIN)/python || $(PYTHON) -m venv $(VENV) || { \
		echo "Hearthcast needs Python $$(cat .python-version). Install it, or name it with PYTHON=" >&2; exit 1; }
	@(echo $(CURDIR); cat pyproject.toml) | cmp -s - $(VENV)/installed || { \
		$(BIN)/python -m pip install --quiet --editable '.[dev]' && \
		(echo $(CURDIR); cat pyproject.toml) > $(VENV)/installed; }

demo: install
	$(BIN)/hearthcast demo

# mypy does not follow setuptools' package-dir, so it gets a folder of links.
links:
	@mkdir -p build/mypy/hearthcast
	@for part in schemas stream batch; do ln -sfn ../../../$$part build/mypy/hearthcast/$$part; done

lint: install links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/mypy && $(BIN)/mypy --config-file ../../pyproject.toml
	$(BIN)/lint-imports

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

faults: install
	$(BIN)/python -m tests.faults

soak: install
	$(BIN)/python -m tests.faults.soak

kafka:
	$(PYTHON) deploy/kafka/broker.py

.PHONY: check-package check-deploy

check-package:
	tests/deploy/installs.sh $(PYTHON)

check-deploy: install
	CI=true $(BIN)/python -m pytest tests/deploy/validators.py

schemas: install
	$(BIN)/python -m hearthcast.schemas.published docs/schemas

PEERS ?= build/peers
STATES ?= batch/demo/games.jsonl.zst
ROWS ?= $(STATES)

# lleaves compiles with llvmlite 0.43, which has no build for a newer Python.
LLEAVES_PYTHON ?= python3.12

$(PEERS)/installed: tests/benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -r $<
	$(LLEAVES_PYTHON) -m venv $(PEERS)/lleaves
	$(PEERS)/lleaves/bin/python -m pip install --quiet 'lleaves>=1.3' 'llvmlite==0.43.*'
	touch $@

BENCHMARKS ?= forests throughput latency http_scoring file_scoring stages interfaces

bench: export PEERS := $(PEERS)
bench: install $(PEERS)/installed
	@$(BIN)/python -m tests.benchmarks.machine
	@for part in $(BENCHMARKS); do $(BIN)/python -m tests.benchmarks.$$part $(STATES) --rows $(ROWS) || exit; done

# Installs nothing: it runs in the machine's own Python, and finds Hearthcast through the links.
bench-gpu: links
	PYTHONPATH=build/mypy$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON) -m tests.benchmarks.gpu

# DATA holds the sets: each is a folder of decks with games.csv or rates.csv, or one table of codes and rates.
SETS ?= aaia18 league hsreplay/ungoro.csv@1000 hsreplay/frozen-throne.csv@1000

bench-decks: install
	$(BIN)/python -m tests.benchmarks.deck_scale
	$(if $(DATA),$(BIN)/python -m tests.benchmarks.deck_accuracy $(DATA) $(SETS) --cards $(DATA)/aaia18/cards.json)

# DATA holds a folder of events for each simulator.
SIMULATORS ?= fireplace hearthbreaker

bench-states: install
	$(BIN)/python -m tests.benchmarks.state_accuracy $(DATA) $(SIMULATORS)

bench-store: install
	$(BIN)/python -m tests.benchmarks.store_intake $(STATES)
	$(BIN)/python -m tests.benchmarks.store_growth
