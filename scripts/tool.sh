#!/usr/bin/env bash
# Prints the bin folder of a set of development tools, which it installs on first use.
# usage: tool.sh minio|python|wheel|delta|iceberg|spark|kubernetes|lint
set -euo pipefail

case ${1:-} in
minio) packages=(minio-server) ;;
python) packages=(python=3.12 python-duckdb polars pyarrow numba ruff mypy) ;;
wheel) packages=(python=3.10 hatchling python-build pip pyarrow polars python-duckdb pandas pytest) ;;
delta) packages=(python=3.12 deltalake pyarrow) ;;
iceberg) packages=(python=3.13 pyiceberg sqlalchemy pyarrow) ;;
spark) packages=(python=3.11 pyspark=4.1.2 openjdk=17) ;;
kubernetes) packages=(kubernetes-server kubernetes-client etcd) ;;
lint) packages=(github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0) ;;
*) echo "usage: $0 minio|python|wheel|delta|iceberg|spark|kubernetes|lint" >&2 && exit 2 ;;
esac

dir=${MCBATCH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/mcbatch}/$1
if [[ $(cat "$dir/.installed" 2>/dev/null) != "${packages[*]}" ]]; then
	echo "installing ${packages[*]} in $dir" >&2
	if [[ $1 == lint ]]; then
		GOBIN=$dir/bin go install "${packages[@]}" >&2
	elif command -v micromamba >/dev/null; then
		micromamba create -y -q -p "$dir" -c conda-forge "${packages[@]}" >&2
	else
		echo "this needs micromamba, which installs the tools from conda-forge" >&2 && exit 1
	fi
	echo "${packages[*]}" >"$dir/.installed"
fi
echo "$dir/bin"
