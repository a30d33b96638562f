#!/usr/bin/env bash
# Runs batch from and to a MinIO on loopback. With KEEP=1 the server stays up until Ctrl-C.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/servers.sh
source scripts/lib/minio.sh

batch() {
	printf '\n$ bin/batch %s\n' "$*"
	bin/batch "$@"
}

start_minio demo
echo "MinIO serves the bucket demo at $AWS_ENDPOINT_URL_S3"

batch simulate blackjack --episodes 250000 --seed 1 -o s3://demo/logs
batch simulate blackjack --episodes 250000 --seed 2 -o s3://demo/logs
batch run s3://demo/logs -o s3://demo/values.parquet
batch show s3://demo/values.parquet --top 10
mkdir -p .cache/demo
batch report s3://demo/values.parquet -o .cache/demo/report.html

if [[ ${KEEP:-0} == 0 ]]; then
	printf '\nOpen .cache/demo/report.html. MinIO stops now; make minio-demo KEEP=1 leaves it up.\n'
	exit
fi
cat <<END

Open .cache/demo/report.html. MinIO and its data stay until Ctrl-C. To use them, paste into another terminal:

unset AWS_PROFILE AWS_SESSION_TOKEN
export AWS_ENDPOINT_URL_S3=$AWS_ENDPOINT_URL_S3 AWS_REGION=$AWS_REGION
export AWS_ACCESS_KEY_ID=$AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY=$AWS_SECRET_ACCESS_KEY
bin/batch run s3://demo/logs --action action
END
trap 'exit 0' INT
wait $minio_pid || fail "MinIO stopped"
