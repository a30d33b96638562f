#!/usr/bin/env bash
# Builds the Dockerfile with buildah, as root, with no daemon and no registry, and runs batch in the image.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/servers.sh
source scripts/lib/minio.sh
source scripts/lib/testing.sh

((EUID == 0)) || fail "this test switches users, so it needs root"
go mod download
isolate 900 deploy/image/test.sh

export BUILDAH_ISOLATION=chroot
buildah() { command buildah --storage-driver vfs --root "$scratch/images" --runroot "$scratch/run" "$@"; }

# MinIO's certificate plays the Go image's CA roots: only an image that copies them can reach it.
mkdir "$scratch/certs"
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=minio -addext subjectAltName=IP:127.0.0.1 \
	-keyout "$scratch/certs/private.key" -out "$scratch/certs/public.crt" 2>/dev/null
CURL_CA_BUNDLE=$scratch/certs/public.crt start_minio results

# A stand-in for the Go image: a shell and CA roots, with this machine's Go and its caches mounted.
base=$(buildah from scratch)
root=$(buildah mount "$base")
cp --parents --dereference /bin/sh /bin/mkdir $(ldd /bin/sh /bin/mkdir | grep -o '/[^ ]*\.so[^ ]*' | sort -u) "$root"
install -D -m 644 "$scratch/certs/public.crt" "$root/etc/ssl/certs/ca-certificates.crt"
mkdir -m 1777 "$root/tmp"
buildah config --env PATH=/goroot/bin:/bin --env GOROOT=/goroot --env GOMODCACHE=/modules --env GOCACHE=/cache --env GOPROXY=off "$base"
buildah commit --quiet --rm "$base" go >/dev/null

buildah build --pull-never --build-arg GO_IMAGE=localhost/go --build-arg VERSION=1.2.3-test --tag mcbatch \
	--volume "$(go env GOROOT):/goroot:ro" --volume "$(go env GOMODCACHE):/modules" --volume "$(go env GOCACHE):/cache" \
	. >"$scratch/build.log" 2>&1 || fail "the image does not build"
container=$(buildah from --pull-never localhost/mcbatch)

mkdir -m 777 "$scratch/data"
cp -r testdata/blackjack "$scratch/data"
chmod -R a+rX "$scratch/data"

# buildah run passes over the entry point, so this puts it first, as a container engine does.
entry_point=$(buildah inspect --format '{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}' "$container")
engine=()
batch() { buildah run --volume "$scratch/data:/data" "${engine[@]}" "$container" -- $entry_point "$@"; }

same "batch is the entry point, with the version stamped in" "$(batch --version)" "batch version 1.2.3-test"
refused "the binary is static" 'not a dynamic executable' ldd "$(buildah mount "$container")/usr/bin/batch"

batch run /data/blackjack -o /data/values.parquet --quiet
is_blackjack "it runs the main job" "$(batch show /data/values.parquet --format csv)"
same "it does not run as root" "$(stat -c %u:%g "$scratch/data/values.parquet")" 65532:65532

# Grouping the games by another key makes the log interleaved, so that its rows must be held or spilled.
batch simulate blackjack --episodes 5000000 -o /data/large --quiet
summary=$(batch run /data/large --episode 'episode_id % 100000' --step none --terminated none --truncated none \
	--memory 64MiB -o /data/large.parquet --json --quiet)
[[ $summary =~ \"bytes_spilled\":\ ([1-9][0-9]*) ]] || fail "it did not spill: $summary"
ok "it spills (${BASH_REMATCH[1]} bytes) with no volume or flag"

for name in AWS_ENDPOINT_URL_S3 AWS_REGION AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; do engine+=(--env "$name=${!name}"); done
batch run /data/blackjack -o s3://results/values.parquet --quiet
is_blackjack "it trusts its CA roots" "$(batch show s3://results/values.parquet --format csv)"
rm "$(buildah mount "$container")/etc/ssl/certs/ca-certificates.crt"
refused "and nothing without them" certificate batch show s3://results/values.parquet
