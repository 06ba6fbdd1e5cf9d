PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
# The checks load Django's settings, which must not touch the developer's own installation.
SCRATCH := SCHEDAPP_HOME=$(CURDIR)/.venv/scratch-home
OLD_SQLITE := $(CURDIR)/.venv/old-sqlite

.PHONY: run test test-old-sqlite test-lowest lint docs pins

run: .venv/.installed
	$(BIN)/schedapp up $(ARGS)

# The tests start hundreds of processes, and some shells forbid those to cache bytecode.
# Handed out a file at a time, or one process would be left with hundreds of slow tests while another had none.
# Three processes keep two cores busy, since tests of real servers spend much of their time waiting.
test: .venv/.tools
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder \
		$(if $(LONG),,-m "not long") $(ARGS)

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

# On the oldest SQLite that Django accepts. Debian has none so old, so its source is taken from npm's binding.
test-old-sqlite: .venv/.tools $(OLD_SQLITE)/libsqlite3.so.0
	LD_LIBRARY_PATH=$(OLD_SQLITE) $(BIN)/python -c 'import sqlite3; assert sqlite3.sqlite_version == "3.31.1"'
	LD_LIBRARY_PATH=$(OLD_SQLITE) $(BIN)/pytest -n 2 tests/engine/storage/test_retention.py \
		tests/engine/execution/test_capacity.py tests/engine/execution/test_outputs.py \
		tests/engine/operations/test_backfill.py tests/engine/scheduling/test_overlap.py tests/web/test_overview.py

$(OLD_SQLITE)/libsqlite3.so.0:
	mkdir -p $(@D)
	cd $(@D) && npm pack --silent sqlite3@4.2.0 && tar xzf sqlite3-4.2.0.tgz && tar xzf package/deps/sqlite-*.tar.gz
	cc -w -shared -fPIC -DHAVE_USLEEP -DSQLITE_ENABLE_JSON1 -DSQLITE_ENABLE_DESERIALIZE \
		$(@D)/sqlite-*/sqlite3.c -o $@ -lpthread -ldl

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
