#!/usr/bin/env bash
# Gives the manifests to a real API server, then runs their arguments against MinIO. There is no kubelet, so no pod runs.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/servers.sh
source scripts/lib/minio.sh
source scripts/lib/testing.sh

tools=$(scripts/tool.sh kubernetes)
make --silent build
isolate 300 deploy/kubernetes/test.sh

kubectl() {
	"$tools/kubectl" --kubeconfig /dev/null --cache-dir "$scratch/kubectl" --server https://127.0.0.1:6443 \
		--certificate-authority "$scratch/api/apiserver.crt" --token test --namespace test "$@"
}

openssl genrsa -out "$scratch/accounts.key" 2048 2>/dev/null
echo test,test,test,system:masters >"$scratch/tokens.csv"
start etcd "$tools/etcd" --data-dir "$scratch/etcd" --unsafe-no-fsync
start api "$tools/kube-apiserver" --etcd-servers http://127.0.0.1:2379 --cert-dir "$scratch/api" \
	--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
	--token-auth-file "$scratch/tokens.csv" --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer test \
	--service-account-key-file "$scratch/accounts.key" --service-account-signing-key-file "$scratch/accounts.key"
await $! "the API server was ready" kubectl get --raw /readyz

# Under this label, a pod template that could run as root draws a warning.
kubectl create namespace test >/dev/null
kubectl label namespace test pod-security.kubernetes.io/warn=restricted >/dev/null
create() { kubectl create --validate=strict --warnings-as-errors "$@"; }
broken() { sed "$1" deploy/kubernetes/shards.yaml | create --dry-run=server -f -; }

refused "a misspelt field is refused" 'unknown field' broken s/parallelism/paralelism/
refused "a restart policy that hides exit codes is refused" restartPolicy broken 's/restartPolicy: Never/restartPolicy: OnFailure/'
refused "a pod that may be root is refused" runAsNonRoot broken /runAsNonRoot/d
create -f deploy/kubernetes >/dev/null
ok "the manifests pass strict validation and the restricted pod standard"

start_minio logs results
env | grep -E '^AWS_(ACCESS|SECRET|REGION|ENDPOINT)' | kubectl create secret generic mcbatch-s3 --from-env-file /dev/stdin >/dev/null

# field OBJECT PATH reads from the Job spec that the server stored.
field() {
	local spec=.spec
	[[ $1 != cronjob/* ]] || spec=.spec.jobTemplate.spec
	kubectl get "$1" -o "jsonpath={$spec.$2}"
}

# pod OBJECT [INDEX] does the kubelet's part: the Secret is the whole environment, and a folder stands for the volume.
pod() {
	local container='template.spec.containers[0]' args secret volume
	secret=$(kubectl get secret "$(field "$1" "$container.envFrom[0].secretRef.name")" \
		-o go-template='{{range $name, $value := .data}}{{$name}}={{base64decode $value}} {{end}}')
	volume=$(field "$1" "$container.volumeMounts[0].mountPath")
	args=$(field "$1" "$container.args[*]")
	args=${args//'$(JOB_COMPLETION_INDEX)'/${2:-}}
	env -i TMPDIR=/read-only $secret bin/batch ${args/=$volume/=$scratch} --quiet
}

# matches WHAT RESULT compares the counts and values with those of a plain run.
matches() {
	paste -d, <(bin/batch run s3://logs/episodes --gamma 0.99 --format csv --quiet | cut -d, -f1-5) \
		<(bin/batch show "$2" --format csv | cut -d, -f1-5) |
		awk -F, 'NR > 1 { equal += $1 $2 $3 $5 == $6 $7 $8 $10 && ($4 - $9) ^ 2 <= 1e-24 } END { exit !(NR == 201 && equal == 200) }' ||
		fail "$1"
	ok "$1"
}

for object in cronjob/mcbatch-update job/mcbatch-shards job/mcbatch-merge; do
	same "$object does not retry exit codes 2 and 3" \
		"$(field $object 'podFailurePolicy.rules[?(@.action=="FailJob")].onExitCodes')" '{"containerName":"batch","operator":"In","values":[2,3]}'
done

for night in 1 2; do
	bin/batch simulate blackjack --episodes 200000 --seed $night -o s3://logs/episodes --quiet
	pod cronjob/mcbatch-update
	matches "the CronJob's arguments give the table of a plain run on night $night" s3://results/nightly.parquet
done

shards=$(field job/mcbatch-shards completions)
for ((index = 1; index < shards; index++)); do pod job/mcbatch-shards $index; done
refused "a merge that starts too early stops" missing pod job/mcbatch-merge
pod job/mcbatch-shards 0
pod job/mcbatch-merge
matches "the arguments of the shards and the merge give it too" s3://results/values.parquet
