#!/usr/bin/env bash
# Writes a wheel to dist/ for each archive that dist.sh wrote there, with the same binary.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: wheel.sh VERSION}
python=$(scripts/tool.sh wheel)/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Python's versions are numbers. What git describe puts after a tag, or in its place, becomes a local label.
if [[ $version =~ ^v?([0-9]+(\.[0-9]+)+)(-(.+))?$ ]]; then
	export MCBATCH_VERSION=${BASH_REMATCH[1]}${BASH_REMATCH[4]:++${BASH_REMATCH[4]//+/.}}
else
	export MCBATCH_VERSION=0+${version//+/.}
fi

for archive in "dist/mcbatch-$version"-*.tar.gz; do
	name=$(basename "$archive" .tar.gz)
	tar -C "$scratch" -xzf "$archive"
	MCBATCH_PLATFORM=${name#"mcbatch-$version-"} MCBATCH_BINARY=$scratch/$name/batch \
		"$python" -m build --wheel --no-isolation --outdir dist python
done
