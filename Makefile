PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Tests and benchmarks start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test parts lint bench lock

demo: $(INSTALLED)
	$(BIN)/fleetplan plan scenarios/example.yaml

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# A real router, Kubernetes and Prometheus, without which the tests on them skip.
parts:
	.ci/install-parts

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About two hours; see docs/performance.md. Each script also runs alone.
bench: $(INSTALLED)
	$(BIN)/python benchmarks/quality.py --again
	$(BIN)/python benchmarks/together.py --again
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/large_log.py
	$(BIN)/python benchmarks/peer_replay.py
	$(BIN)/python benchmarks/vllm_scheduler.py
	$(BIN)/python benchmarks/vllm_scheduler.py --caching
	$(BIN)/python benchmarks/engine_commands.py

# Needs uv. Run it after a change of dependencies.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.lock

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
