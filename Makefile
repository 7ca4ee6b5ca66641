# `make run` and `make test` need only Python 3.11 or later. Each creates .venv if it is missing.
PYTHON ?= python3
BUILDAH ?= buildah
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The tests start hundreds of interpreters, and without its bytecode each would compile every module.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-oldest lint docs reference image constraints

run: .venv/.run
	$(BIN)/riskplane serve --demo $(ARGS)

test: .venv/.dev
	$(PYTEST) -m "not slow" $(ARGS)

# These need a real server or command, PostgreSQL, a browser, another program or a large table.
# .ci/run installs the programs, and a test skips where its own is missing.
test-slow: .venv/.dev
	$(PYTEST) -m slow $(ARGS)

# Read, train and score with the oldest version of each library that pyproject.toml allows.
# Its Numba has a cache of its own, or the two versions would overwrite each other's compiled code.
test-oldest: .venv-oldest/.ready
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-oldest/numba .venv-oldest/bin/pytest \
		tests/deployment/test_first_use.py tests/ingest/test_formats.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Build the manual as a site. A warning, a dead link or a stale reference page fails it.
docs: .venv/.dev
	$(BIN)/python docs/generate.py --check
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --nitpicky --conf-dir docs . build/site
	@echo "Open build/site/index.html"

# Write the reference pages of the settings, the commands and the Python library from the code.
reference: .venv/.dev
	$(BIN)/python docs/generate.py

# Build the container image with buildah, which needs no daemon, and score an applicant in it.
# Inside another container, set BUILDAH_ISOLATION=chroot and BUILDAH="buildah --storage-driver vfs".
image:
	$(BUILDAH) build --tag riskplane $(ARGS) .
	container=$$($(BUILDAH) from --pull-never riskplane) && trap "$(BUILDAH) rm $$container" EXIT && \
		$(BUILDAH) run $$container python - < tests/deployment/inside_the_image.py

# Pin the newest versions that pyproject.toml allows, for every platform and Python.
constraints: .venv/.dev
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Riskplane needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Riskplane into .venv"
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Riskplane and its test tools into .venv"
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.run

.venv-oldest/.ready: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python .venv-oldest pytest hypothesis httpx xlsxwriter xlwt
	@touch $@
