PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
# The checks load Django's settings, which must not touch the developer's own installation.
SCRATCH := SCHEDAPP_HOME=$(CURDIR)/.venv/scratch-home

.PHONY: run test test-lowest lint docs pins

run: .venv/.installed
	$(BIN)/schedapp up $(ARGS)

# Compiled first, because the tests start hundreds of processes, and some shells forbid those to cache bytecode.
test: .venv/.tools
	$(BIN)/python -m compileall -q schedapp
	$(BIN)/pytest -n 2 $(ARGS)

# The oldest release that pyproject.toml allows of each dependency, in an environment of its own.
test-lowest: .venv/.tools
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --all-extras pyproject.toml \
		> $(LOWEST)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirements $(LOWEST)/lowest.txt --editable . --group dev
	PYTHONDONTWRITEBYTECODE= $(LOWEST)/bin/pytest --no-skips $(ARGS) tests/test_dependencies.py \
		tests/timetable/test_calendars.py tests/timetable/test_public_holidays.py \
		tests/cli/test_manual.py::test_the_published_schema_is_current \
		'tests/web/test_every_route.py::test_each_role_gets_exactly_the_routes_that_it_may[admin]'

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint schedapp/templates --check --lint --quiet
	$(SCRATCH) $(BIN)/mypy
	$(BIN)/lint-imports
	$(SCRATCH) $(BIN)/python manage.py makemigrations --check --dry-run

docs: .venv/.tools
	$(BIN)/mkdocs build --quiet --site-dir site

# The file holds names and versions only.
pins:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.tools: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[postgres,oidc]' --group dev
	touch $@
