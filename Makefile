PYTHON ?= python3
BIN := .venv/bin
# Compiling every installed module takes pip a minute, so Python keeps the bytecode of those that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest lint bench experiments figures gpu-check

demo: .venv/installed
	$(BIN)/lagtri demo --nodes 4000 --plot demo.png

test: .venv/installed
	$(MAKE) -j2 lint pytest

# There is a worker for each core, so idle threads must sleep and not spin.
pytest: .venv/installed
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python kernels/benchmark.py
	$(BIN)/python kernels/training.py
	$(BIN)/python kernels/elements.py
	$(BIN)/python kernels/hats.py
	$(BIN)/python kernels/attention.py
	$(BIN)/python meshing/benchmark.py
	$(BIN)/python viz/benchmark.py
	$(BIN)/python experiments/everything.py

experiments: .venv/installed
	$(BIN)/pip install --quiet --group experiments
	$(BIN)/python experiments/regression.py
	$(BIN)/python experiments/accuracy.py
	$(BIN)/python experiments/accuracy.py --set-aside
	$(BIN)/python experiments/many_columns.py --set-aside
	$(BIN)/python experiments/classes.py --set-aside
	$(BIN)/python experiments/large_tables.py

figures: .venv/installed
	$(BIN)/python viz/all.py

gpu-check: .venv/installed
	$(BIN)/python kernels/gpu_check.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --upgrade --editable . --group dev
	touch $@
