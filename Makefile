PYTHON ?= python3
FILE ?= examples/local.yml
RUNS ?= 3
BIN := .venv/bin
# The tests other than the unit tests, in parts that `make test-full PART=NAME` runs alone.
# They are small enough for CI to run any one of them after `make test`.
PARTS := services operations upgrades strangers faults sweeps benchmarks experiments
PARTS += roles molecule oar slurm lab
SERVICES := tests/e2e/services
# The test files of a folder that none of these parts has.
rest = $(filter-out $(foreach part,$(2),$(PATHS_$(part))),$(sort $(wildcard $(1)/test_*.py)))
PATHS_services = $(call rest,$(SERVICES),operations upgrades slurm)
PATHS_operations := $(SERVICES)/operations $(SERVICES)/test_sizing.py $(SERVICES)/test_spark_tables.py
PATHS_upgrades := $(patsubst %,$(SERVICES)/test_%.py,changes rollback upgrade_from_release versions)
PATHS_strangers := tests/e2e/faults/shared_hosts $(wildcard tests/e2e/faults/test_*strangers*.py)
PATHS_faults = $(call rest,tests/e2e/faults,strangers)
PATHS_sweeps := tests/e2e/experiments/sweeps
PATHS_benchmarks := tests/e2e/experiments/benchmarks
PATHS_experiments = $(addprefix tests/e2e/experiments/,htcondor own) $(call rest,tests/e2e/experiments)
PATHS_roles = $(call rest,tests/roles,molecule) tests/sanity
PATHS_molecule := tests/roles/test_molecule.py
PATHS_oar = $(call rest,tests/e2e/scheduler)
PATHS_slurm := tests/e2e/scheduler/slurm $(SERVICES)/test_every_provider.py
PATHS_lab := tests/lab tests/integration
PART :=
# An expression of pytest's markers that narrows the choice of tests, such as `slow`.
MARKS :=
# Tests on bare nodes mostly wait for the scheduler, so there are more workers than cores.
WORKERS ?= 4

ifneq ($(PART),$(firstword $(filter $(PART),$(PARTS))))
$(error There is no part "$(PART)". Choose one of: $(PARTS))
endif

CHOSEN = $(if $(PART),$(PATHS_$(PART)),tests --ignore=tests/unit)
AND_MARKS = $(if $(MARKS), and ($(MARKS)))
# pytest exits 5 if it finds no test, and a part may have tests for only one of the two lanes.
UNLESS_EMPTY = $(if $(PART),|| [ $$? = 5 ])
# Or each of the tests' many commands would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
# With LC_ALL=C, Python before 3.13 cannot start if a .pth file has a path with an accent.
RELATIVE_PATHS := LC_ALL=C sed -i 's|^/.*/|../../../../|' .venv/lib/*/site-packages/*provision_cluster.pth

.PHONY: up down install test test-full with-daemons without-daemons checks parts
.PHONY: unit lint generate bench lab lab-down ssh

up: install
	$(BIN)/provision up $(FILE)
	$(BIN)/provision check -c $(FILE)

down: install
	$(BIN)/provision down $(FILE)

install: .venv/installed

test: MARKS := not slow
test test-full: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs=3 --keep-going --output-sync=target MARKS='$(MARKS)' \
		with-daemons without-daemons $(if $(PART),,checks)

# One cluster with daemons at a time. With the +, the output of this long lane is not held back.
with-daemons: .venv/installed-dev
	$(BIN)/provision fetch examples/local.yml
	+MAKEFLAGS= $(BIN)/pytest $(CHOSEN) -m 'daemons$(AND_MARKS)' --durations=10 $(UNLESS_EMPTY)

# Each worker starts a lab of its own. The images are built now, so that neither lane waits later.
without-daemons: .venv/installed-dev
	[ "$$(id -u)" != 0 ] || { tests/lab/lab build && tests/lab/lab build debian13-min; }
	MAKEFLAGS= $(BIN)/pytest $(CHOSEN) -m 'not daemons$(AND_MARKS)' --durations=10 \
		--numprocesses=$(WORKERS) --dist=worksteal $(UNLESS_EMPTY)

# These have no tight time limit, so they can yield the processor to the two lanes.
checks: .venv/installed-dev
	nice $(MAKE) --no-print-directory lint unit

parts:
	@$(foreach part,$(PARTS),echo $(part) $(PATHS_$(part));)

unit: .venv/installed-dev
	$(BIN)/pytest tests/unit --numprocesses=2

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" ansible-lint --offline roles playbooks molecule inventories
	$(BIN)/python .dev/generate.py --check

generate: install
	$(BIN)/python .dev/generate.py

# A missed target fails it, but only once all have run.
bench: install ssh
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(RELATIVE_PATHS)
	failed=0; for each in install.py ring.py spread.py scale.py sweep.py \
		secure.py workflow_plan.py workflow_run.py; do \
		$(BIN)/python benchmarks/$$each --runs=$(RUNS) || failed=1; \
	done; exit $$failed

lab: ssh
	tests/lab/lab up

lab-down:
	tests/lab/lab down
	for folder in "$${PROVISION_LAB_DIR:-.lab}"/workers/*; do \
		PROVISION_LAB_DIR=$$folder tests/lab/lab down || exit; \
	done

$(BIN)/pip:
	$(PYTHON) .dev/make-venv.py .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(RELATIVE_PATHS)
	touch $@

# The lab needs an SSH client. Without root there is no lab, and the few tests of SSH skip.
ssh:
	command -v ssh > /dev/null || [ "$$(id -u)" != 0 ] || \
		{ apt-get update -qq && apt-get install -qq --no-install-recommends openssh-client; }

.venv/installed-dev: pyproject.toml | $(BIN)/pip ssh
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(RELATIVE_PATHS)
	touch .venv/installed $@
