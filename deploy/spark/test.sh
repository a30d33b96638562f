#!/usr/bin/env bash
# Runs the driver on a master and two workers, with the log and the partial results in MinIO.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib/servers.sh
source scripts/lib/minio.sh
source scripts/lib/testing.sh

tools=$(scripts/tool.sh spark)
isolate 900 deploy/spark/test.sh

unset ${!SPARK_@} ${!PYSPARK_@}
export PATH=$scratch:$tools:$PATH JAVA_HOME=$tools/../lib/jvm PYSPARK_PYTHON=$tools/python SPY_FOLDER=$scratch
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=$scratch SPARK_CONF_DIR=$scratch
# Short-lived JVMs start sooner without the optimizing compiler.
export JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.io.tmpdir=$scratch"
here=$PWD/deploy/spark master=spark://127.0.0.1:7077
cp bin/batch "$scratch"
cd "$scratch"

mkdir events log
cat >spark-defaults.conf <<END
spark.executor.memory 512m
spark.eventLog.enabled true
spark.eventLog.dir $scratch/events
spark.eventLog.compress false
spark.eventLog.rolling.enabled false
END

start_minio test
start master spark-class org.apache.spark.deploy.master.Master --host 127.0.0.1
await $! "the master was up" grep 'elected leader' master.log
for name in steady doomed; do
	WORKER=$name start $name spark-class org.apache.spark.deploy.worker.Worker --host 127.0.0.1 --cores 1 --memory 1g --work-dir "$scratch/$name" $master
	await $! "the $name worker joined" grep 'Successfully registered' $name.log
done
doomed=$!

batch simulate gridworld --episodes 10000 --max-steps 40 -o ordered --quiet
python "$here/test/scatter.py" ordered log
for file in log/*; do s3 "test/$file" --upload-file "$file"; done

submit=(spark-submit --master $master)
driver=("$here/driver.py" --batch "$here/test/spy.sh" --work s3://test/work)
ends() { python "$here/test/attempts.py" events/*-0000 "$1"; }

# The first job waits for both workers, so that each gets a task.
start driver "${submit[@]}" --conf spark.cores.max=2 --conf spark.scheduler.minRegisteredResourcesRatio=1 \
	--conf spark.scheduler.maxRegisteredResourcesWaitingTime=100s \
	"${driver[@]}" --shards 6 --stages 3 --output s3://test/staged.parquet s3://test/log --gamma 0.9 --on-truncated end
job=$!
await $job "the doomed worker held a task" test -s held
await $job "the steady worker reached the last shard" test -d failed
held=$(sed 's|.*--shard=\([0-9]*\)/.*|\1|' held)

# What someone who looks at the cluster in mid-job can see.
ui=http://127.0.0.1:4040/api/v1/applications/$(basename events/*-0000.inprogress .inprogress)
curl -q -fsS --noproxy '*' "$ui/environment" "$ui/jobs" "$ui/stages?details=true" >ui.txt
ps axww >processes.txt

{ kill -KILL $doomed && wait $doomed; } 2>/dev/null || true
wait $job || fail "the job did not survive the loss of a worker"
same "shard $held was lost with its worker, and ran again" "$(ends "$held")" "ExecutorLostFailure Success"
same "exit code 1 is retried" "$(ends 5)" "ExceptionFailure Success"
same "three stages merged the shards" "$(grep -c '^merge .*--shard=./3' attempts)" 3

# The same work folder, now with leftovers, and settings from a file that Spark hands out.
printf 'gamma: 0.5\non-truncated: drop\n' >job.yaml
"${submit[@]}" --files job.yaml "${driver[@]}" --shards 2 --no-annex --output "$scratch/direct.parquet" s3://test/log --config job.yaml \
	>second.log 2>&1 || fail "the second job failed"

s3 test/staged.parquet --output staged.parquet
batch run ordered --gamma 0.9 --on-truncated end -o staged-want.parquet --quiet
batch run ordered --config job.yaml -o direct-want.parquet --quiet
spark-submit --master 'local[1]' "$here/test/same_tables.py" {staged,direct}{,-want}.parquet >compare.log 2>&1 || fail "the tables differ"
ok "Spark reads both jobs' results, and they are the tables of one machine"

# stops CODE MESSAGE ARGUMENT... wants the driver to pass on a failure, with no task retried and most never started.
stops() {
	local code=$1 message=$2 status=0
	shift 2
	rm attempts
	"${submit[@]}" "${driver[@]}" --shards 200 --output s3://test/never.parquet "$@" >"exit-$code.log" 2>&1 || status=$?
	same "the driver ends with exit code $code" $status "$code"
	grep -q "^batch: .*$message" "exit-$code.log" || fail "the driver did not show batch's message"
	same "exit code $code is tried once" "$(sort attempts | uniq -d)" ""
	(($(wc -l <attempts) < 100)) || fail "the job went on after exit code $code"
}
echo 'not Parquet at all' >damaged.parquet
stops 3 damaged.parquet "$scratch/damaged.parquet"
stops 2 gamma s3://test/log --gamma 2

grep -q spark.app.id ui.txt && grep -q CoarseGrainedExecutorBackend processes.txt || fail "the look at the cluster saw nothing"
same "the secret key is in no command line, log or page of the UI" \
	"$(grep -rlF "$AWS_SECRET_ACCESS_KEY" ui.txt processes.txt attempts ./*.log events steady doomed)" ""
