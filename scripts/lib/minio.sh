# Sourced after servers.sh, from the repository's root, by scripts that need a real S3 server.

minio=$(command -v minio) || minio=$(scripts/tool.sh minio)/minio

# start_minio BUCKET... starts MinIO on a free loopback port, and replaces the caller's AWS settings with its own.
# It serves TLS if $scratch/certs holds public.crt and private.key.
start_minio() {
	local bucket address='https?://127\.0\.0\.1:[1-9][0-9]*'
	unset ${!AWS_@} ${!MINIO_@}
	AWS_SECRET_ACCESS_KEY=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	export AWS_ACCESS_KEY_ID=mcbatch AWS_SECRET_ACCESS_KEY AWS_REGION=us-east-1
	export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null

	MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off MINIO_BROWSER=off \
		start minio "$minio" server "$scratch/minio" --address 127.0.0.1:0 --certs-dir "$scratch/certs"
	minio_pid=$!
	await $minio_pid "MinIO told its address" grep -E "$address" "$scratch/minio.log"
	AWS_ENDPOINT_URL_S3=$(grep -Eo -m1 "$address" "$scratch/minio.log")
	export AWS_ENDPOINT_URL_S3
	for bucket; do
		await $minio_pid "MinIO made the bucket $bucket" s3 "$bucket" -X PUT
	done
}

# s3 BUCKET[/KEY] CURL-FLAG... sends a signed request. The keys go through a pipe, where ps does not show them.
s3() {
	local path=$1
	shift
	echo "user = $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" |
		curl -q -fsS --config - --noproxy '*' --max-time 60 --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
			-H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@" "$AWS_ENDPOINT_URL_S3/$path"
}
