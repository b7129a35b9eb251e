PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: dev test lint format lock bench drills simulate

dev: $(INSTALLED)  ## Run the server with sandbox vendors and example workflows
	$(BIN)/tidings dev

test: $(INSTALLED)  ## Run the tests, on PostgreSQL too when its server programs are installed
	$(BIN)/pytest -n auto

bench: $(INSTALLED)  ## Race Celery, Taskiq and BullMQ; ARGS=--help lists the options
	$(BIN)/python -m bench.speed $(ARGS)

drills: $(INSTALLED)  ## Try the promises against real servers, under faults and load; ARGS=--help lists the options
	$(BIN)/python -m bench.drills $(ARGS)

simulate: $(INSTALLED)  ## Check the promises against random runs on every core; SEEDS=n says how many
	$(BIN)/python -m tidings.simulation.seeds 0 $(or $(SEEDS),1000)

lint: $(INSTALLED)  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

lock:  ## Pin the dependencies anew; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements.txt

$(INSTALLED): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
