# Each target first sets up whatever it lacks: Debian packages, then a virtual environment.

PYTHON ?= python3
VENV ?= .venv
# More arguments for pytest, such as PYTEST_FLAGS="tests/cli -k depfile".
PYTEST_FLAGS ?= -n auto
FUZZ_TARGETS ?= free fixed config gocean log
FUZZ_SECONDS ?= 60

BIN := $(VENV)/bin
# If these come from elsewhere, `make test PACKAGES= TEST_PACKAGES=` installs none.
PACKAGES := gfortran pocl-opencl-icd ocl-icd-opencl-dev
TEST_PACKAGES := oclgrind zsh fish cmake ninja-build flang-19 libopenmpi-dev openmpi-bin
TEST_PACKAGES += chromium

.PHONY: help bench coverage demo docs fuzz lint test test-install venv
.NOTPARALLEL:

help:
	@echo "make demo   transform Fortran, run it as OpenCL, and show the answer and the time"
	@echo "make test   run the tests"
	@echo "make test-install  install from a wheel, an sdist, git and conda-forge, and try each"
	@echo "make coverage  run the tests, and fail if they cover under 90% of lines and branches"
	@echo "make bench  time psytrans beside its peers; PSYCLONE=command adds PSyclone to them"
	@echo "make fuzz   feed each reader generated input, for FUZZ_SECONDS each"
	@echo "make lint   check style, types and the direction of imports"
	@echo "make docs   write the transformation reference from the code"
	@echo "make venv   only install psytrans in $(VENV)"

demo: venv
	@.ci/install-packages $(PACKAGES)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python examples/demo.py

test: venv
	@.ci/install-packages $(PACKAGES) $(TEST_PACKAGES)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest $(PYTEST_FLAGS)

# Measuring writes files and imports modules, which the tests that are left out would notice.
coverage: venv
	@.ci/install-packages $(PACKAGES) $(TEST_PACKAGES)
	$(BIN)/coverage erase
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/coverage run -m pytest $(PYTEST_FLAGS) \
		--ignore tests/faults -k "not heavy_library"
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# It downloads about 1 GB, and needs one of micromamba, mamba and conda.
test-install: venv
	@.ci/install-packages $(PACKAGES) cmake git
	$(BIN)/python -m pytest tests/builds/installs.py $(filter-out -n auto,$(PYTEST_FLAGS))

bench: venv
	@.ci/install-packages $(PACKAGES)
	$(BIN)/python benchmarks/tool.py $(if $(PSYCLONE),--psyclone $(PSYCLONE))
	$(BIN)/python benchmarks/generated_code.py $(if $(PSYCLONE),--psyclone $(PSYCLONE))
	$(BIN)/python benchmarks/maths.py

docs: venv
	$(BIN)/python docs/make_reference.py
fuzz: venv
	$(BIN)/python -m pip install --quiet --editable '.[fuzz]'
	for reader in $(FUZZ_TARGETS); do \
		PYTHONPATH=tests $(BIN)/python -m fuzz $$reader build/fuzz --seconds $(FUZZ_SECONDS) || exit; \
	done

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip compiles nothing for an editable install, and without bytecode the command starts slowly.
venv: $(VENV)/installed
	@$(BIN)/python -m compileall -q psytrans

$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/install-packages python3-venv
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "psytrans needs Python 3.11 or later; name one with PYTHON=..." >&2; exit 1; }
	@echo "Installing psytrans and its Python packages in $(VENV)"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
