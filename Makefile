# Each target installs what it needs into .venv. It takes only Python 3.11 or newer, and make.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-checked lint bench reference

demo: .venv/installed
	$(BIN)/shapefit fit cylinder examples/bore.csv \
		--tolerance diameter=21.98:22.02 --tolerance form=0.012

test: .venv/installed-test
	$(PYTEST)

# The tests that reach every kernel, with each index checked.
test-checked: .venv/installed-test
	SHAPEFIT_CHECKED=1 $(PYTEST) tests/test_contract.py tests/test_ransac.py tests/test_detect.py \
		tests/test_segment.py tests/zones/test_zones.py

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers get the BLAS kernels of this processor, whatever the environment says.
bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks

reference: .venv/installed
	$(BIN)/python docs/build_reference.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
