# Sourced after servers.sh by the tests of deployments and releases. They need Linux.

# isolate SECONDS SCRIPT starts the caller again in namespaces of its own, where every port is free, only loopback
# exists and no process outlives the script or the time limit. Whatever needs the network comes before the call.
isolate() {
	if [[ $$ == 1 && -n ${MCBATCH_ISOLATED:-} ]]; then
		ip link set lo up
		return
	fi
	local status=0 as_root=()
	((EUID == 0)) || as_root=(--map-root-user)
	MCBATCH_ISOLATED=1 TMPDIR=$scratch timeout --foreground --verbose --signal KILL "$1" \
		unshare "${as_root[@]}" --net --pid --mount-proc --kill-child "$2" || status=$?
	exit $status
}

ok() { echo "ok  $*"; }

# same WHAT GOT WANT
same() {
	[[ $2 == "$3" ]] || fail "$1: got '$2', want '$3'"
	ok "$1"
}

# refused WHAT PATTERN COMMAND... wants the command to fail, and for the reason that the pattern names.
refused() {
	local what=$1 pattern=$2 said
	shift 2
	if said=$("$@" 2>&1); then fail "$what: it succeeded"; fi
	[[ $said =~ $pattern ]] || fail "$what: it failed for another reason: $said"
	ok "$what"
}

# is_blackjack WHAT CSV wants the 200 states, in which a hard 20 mostly wins and a 16 that must hit mostly loses.
is_blackjack() {
	awk -F, '
		NR > 1 { states++ }
		$1 == 20 && $3 == "false" { right += $4 > 0 }
		$1 == 16 && $3 == "false" { right += $4 < -0.4 }
		END { exit !(states == 200 && right == 20) }
	' <<<"$2" || fail "$1: these are not the values of blackjack: $2"
	ok "$1"
}
