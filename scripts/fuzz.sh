#!/usr/bin/env bash
# Runs every fuzz target in turn. Their seeds also run with the ordinary tests.
# usage: [FUZZTIME=30s] fuzz.sh
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file declaration; do
	go test "./$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "${FUZZTIME:-30s}" -fuzzminimizetime 2s
done
