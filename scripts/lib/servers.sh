# Sourced by scripts that start servers. The servers and the folder $scratch go when the script does.
# It keeps to what bash 3.2, macOS's, has.

scratch=$(mktemp -d "${TMPDIR:-/tmp}/mcbatch.XXXXXX")

clean_up() {
	local running
	running=$(jobs -p)
	# Their data goes too, so there is no point in an orderly shutdown.
	[[ -z $running ]] || { kill -KILL $running || true; wait; } 2>/dev/null
	rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# fail MESSAGE ends the script, and shows how each log ends.
fail() {
	find "$scratch" -maxdepth 1 -name '*.log' -exec tail -n 20 {} + >&2
	echo "FAIL: $*" >&2
	exit 1
}

# start NAME COMMAND... runs a command in the background, with its output in $scratch/NAME.log and its id in $!.
start() {
	local log=$scratch/$1.log
	shift
	"$@" >"$log" 2>&1 &
}

# await PID WHAT COMMAND... repeats a command until it succeeds, while that process lives, for two minutes at most.
await() {
	local pid=$1 what=$2 deadline=$((SECONDS + 120))
	shift 2
	until "$@" >/dev/null 2>&1; do
		kill -0 "$pid" 2>/dev/null || fail "the process ended before $what"
		((SECONDS < deadline)) || fail "two minutes passed before $what"
		sleep 0.2
	done
}
