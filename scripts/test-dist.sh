#!/usr/bin/env bash
# Tests both ways to install: the archives that dist.sh wrote, and go install in a clone of the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/servers.sh
source scripts/lib/testing.sh

go mod download
isolate 900 scripts/test-dist.sh

repository=$PWD
cp -r testdata/blackjack dist "$scratch"
cd "$scratch/dist"

sha256sum --check --strict --quiet SHA256SUMS
same "the checksums hold, for four archives" "$(wc -l <SHA256SUMS)" 4

version=$(sed -n 's/.* mcbatch-\(.*\)-linux-amd64\.tar\.gz$/\1/p' SHA256SUMS)
for platform in {linux,darwin}-{amd64,arm64}; do
	tar -xzf "mcbatch-$version-$platform.tar.gz"
	built=$(go version -m "mcbatch-$version-$platform/batch" | sed -En 's/.*(CGO_ENABLED|GOARCH|GOOS)=//p' | xargs)
	same "$platform is built for it, without cgo" "$built" "0 ${platform#*-} ${platform%-*}"
done

cd "$scratch"
check() {
	rm -f values.parquet
	"$2" run blackjack -o values.parquet --quiet
	is_blackjack "$1 runs the main job" "$("$2" show values.parquet --format csv)"
}

unpacked=dist/mcbatch-$version-$(go env GOHOSTOS)-$(go env GOHOSTARCH)/batch
same "the version is stamped in" "$("$unpacked" --version)" "batch version $version"
check "the archive" "$unpacked"

git clone --quiet "file://$repository" clone
(cd clone && GOBIN=$scratch/installed go install ./cmd/batch)
rm -rf clone
check "go install" installed/batch
