#!/usr/bin/env bash
# Writes the release archives and their checksums to dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $# != 1 || ! $1 =~ ^[[:alnum:]][[:alnum:].+_-]*$ ]]; then
	echo "usage: $0 VERSION, of letters, digits and .+_-" >&2 && exit 2
fi
version=$1

rm -rf dist
for os in linux darwin; do
	for arch in amd64 arm64; do
		name=mcbatch-$version-$os-$arch
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/batch" ./cmd/batch
		git ls-files README.md CHANGELOG.md 'LICENSE*' 'NOTICE*' | while read -r file; do cp "$file" "dist/$name"; done
		# COPYFILE_DISABLE keeps macOS's tar from adding ._ files.
		COPYFILE_DISABLE=1 tar -C dist -czf "dist/$name.tar.gz" "$name"
		rm -r "dist/$name"
	done
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi | tee SHA256SUMS
