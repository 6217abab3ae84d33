PYTHON ?= python3
BIN := .venv/bin
JUPYTER_BOOK := $(BIN)/jupyter-book build --warningiserror --keep-going --all
REQUIRED := $(shell cat .python-version)
FOUND = $(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
# Jupyter finds its kernel, and tests find the oodrisk command, on the PATH.
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"
# Many containers set this, and uv installs no bytecode, so every process would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE
# The stamps of these extras of pyproject.toml.
with = $(addprefix .venv/.with-,$1)

.PHONY: book site refresh lab lint test test-site test-wheel benchmark lock
# Every extra goes into one environment.
.NOTPARALLEL:

# Execute every chapter and build _build/html. It works on a copy, so the checkout stays clean.
book: $(call with,book vision)
	rm -rf _build/source _build/html _build/.doctrees
	mkdir -p _build/source/notebooks
	cp -R book plans _config.yml _toc.yml _build/source
	$(IN_VENV) python -m tools.refresh --into _build/source/notebooks
	$(JUPYTER_BOOK) _build/source --path-output .

# Build _build/html from the stored outputs.
site: $(call with,book)
	rm -rf _build/html _build/.doctrees
	$(JUPYTER_BOOK) .

# Store new outputs: for every chapter, or for those in CHAPTERS="...".
refresh: $(call with,book vision)
	$(IN_VENV) python -m tools.refresh $(CHAPTERS)

lab: $(call with,book vision)
	$(IN_VENV) jupyter lab notebooks

lint: $(call with,book dask dev vision yolo)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test: lint
	$(IN_VENV) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -q -n auto --dist loadscope \
		--doctest-modules --nbval --nbval-current-env --ignore tests/book --ignore tests/wheel

test-site: site $(call with,dev)
	$(IN_VENV) pytest -q -n auto tests/book

test-wheel: $(call with,dev)
	$(IN_VENV) pytest -q tests/wheel

# Measure everything, or the areas in AREAS="...", and rewrite the tables of the benchmarks page.
benchmark: $(call with,book dask dev vision)
	$(IN_VENV) python -m tests.benchmarks $(AREAS)

# Pin the latest release of every library, for every platform.
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --upgrade --prerelease disallow \
		--no-annotate --python-version $(REQUIRED) --custom-compile-command "make lock" --output-file requirements.txt

$(BIN)/uv: .python-version
	$(if $(filter $(REQUIRED),$(FOUND)),,$(error oodrisk needs Python $(REQUIRED), but $(PYTHON) is \
		$(or $(FOUND),missing). Install it, and run: make PYTHON=python$(REQUIRED) $(MAKECMDGOALS)))
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.txt uv
	touch $@

.venv/.with-%: $(BIN)/uv requirements.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[$*]" \
		--constraints requirements.txt --build-constraints requirements.txt
	touch $@
