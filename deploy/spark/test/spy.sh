#!/usr/bin/env bash
# Stands in for batch on the workers: it records each attempt, runs the real one, and makes the faults that test.sh needs.
echo "$*" >>"$SPY_FOLDER/attempts"

if [[ $WORKER == doomed ]]; then
	# The result is written but never reported, so the next attempt finds it in its way.
	"$SPY_FOLDER/batch" "$@" || exit
	echo "$*" >"$SPY_FOLDER/held"
	exec sleep 300
fi

# The first try at one shard meets a storage failure.
if [[ $* == run*--shard=5/6* ]] && mkdir "$SPY_FOLDER/failed" 2>/dev/null; then
	export AWS_SECRET_ACCESS_KEY=wrong
fi
exec "$SPY_FOLDER/batch" "$@"
