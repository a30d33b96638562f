#!/usr/bin/env bash
# Installs this machine's wheel from dist/ outside the checkout, and runs the Python tests there.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/servers.sh
source scripts/lib/testing.sh

export PIP_ROOT_USER_ACTION=ignore
python=$(scripts/tool.sh wheel)/python
cp -r dist python/tests docs/python.md testdata "$scratch"
cd "$scratch"

# The libraries come from the set of tools, and pip picks the wheel by its tag.
"$python" -m venv --system-site-packages environment
environment/bin/python -m pip install --quiet --no-index --find-links dist mcbatch
is_blackjack "the command mcbatch runs the main job" "$(environment/bin/mcbatch run testdata/blackjack --quiet --format csv)"
environment/bin/python -m pytest --quiet --tb=short --basetemp=temporary tests

"$python" -m pip install --quiet --no-index --no-deps --find-links dist --target flat mcbatch
same "pip install --target works" "$(PYTHONPATH=flat "$python" -c 'import mcbatch; print(len(mcbatch.run("testdata/blackjack")))')" 200

wheels=(dist/*.whl)
archives=(dist/*.tar.gz)
same "each archive has a wheel" "${#wheels[@]}" "${#archives[@]}"
