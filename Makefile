PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint man verify bench check-gpu reproduce

demo: .venv/installed
	$(BIN)/episcan ii-scan test_data/demo --top 5

test: .venv/installed-dev
	$(BIN)/pytest -n 2 -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tools.man_pages --check man

man: .venv/installed
	$(BIN)/python -m tools.man_pages man

# Long statistical checks.
verify: .venv/installed-dev
	$(BIN)/pytest -n 2 -q tests/verify

# ONLY chooses topics by name, as in `make bench ONLY=scan`.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ONLY)

# Needs an NVIDIA card and the CUDA toolkit's compute-sanitizer. The tests skip without a card, so a scan goes first.
check-gpu: .venv/installed-dev
	$(BIN)/python -m episcan ii-scan test_data/demo --top 3 --device cuda
	$(BIN)/python -m pytest -n auto --maxprocesses 8 -q tests/methods/scan/test_gpu.py -k "real or on_a_card"
	for tool in memcheck racecheck; do \
		compute-sanitizer --tool $$tool --error-exitcode 1 \
			$(BIN)/python -m pytest -q tests/methods/scan/test_gpu.py -k real || exit; \
	done
	$(BIN)/python -m benchmarks gpu

reproduce: .venv/installed-dev
	$(BIN)/python -m benchmarks.papers $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
