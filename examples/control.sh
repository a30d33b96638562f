#!/usr/bin/env bash
# Monte Carlo control with exploring starts: play, estimate Q, act greedily, and repeat.
# usage: control.sh ENV DIR [ROUNDS] [EPISODES]    The last policy is DIR/policy.parquet.
set -euo pipefail
env=$1 dir=$2 rounds=${3:-5} episodes=${4:-1000000}

policy=random
for round in $(seq "$rounds"); do
	batch simulate "$env" -q --policy "$policy" --exploring-starts --episodes "$episodes" --seed "$round" -o "$dir/round-$round"
	# A policy that goes round in circles is cut off, and its return so far is low enough to tell.
	batch run "$dir/round-$round" -q --action action --on-truncated end -o "$dir/q.parquet"
	policy=$dir/policy.parquet
	batch improve "$dir/q.parquet" -q --min-episodes 10 -o "$policy"
done
