# Each target sets up what it needs: uv in .tools, then the locked environment in .venv.
PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: serve test test-lowest lint bench sdks

serve: $(UV)
	$(UV) run --frozen --no-dev --extra images nearspan serve --demo

test: $(UV)
	$(UV) run --frozen pytest

# The floors in pyproject.toml, and the newest versions of everything else.
test-lowest: $(UV)
	$(UV) venv --clear .lowest
	$(UV) pip compile pyproject.toml --all-extras --resolution lowest-direct --quiet > .lowest/floors.txt
	$(UV) pip install --python .lowest --overrides .lowest/floors.txt --editable ".[images,sklearn]" --group dev
	.lowest/bin/pytest $(ARGS)

lint: $(UV)
	$(UV) run --frozen ruff check
	$(UV) run --frozen ruff format --check
	$(UV) run --frozen mypy
	$(UV) run --frozen lint-imports --no-cache --no-logo

bench: $(UV)
	$(UV) run --frozen --group peers python -m benchmarks $(ARGS)

sdks: $(UV)
	$(UV) run --frozen python openapi/generate.py $(ARGS)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0
