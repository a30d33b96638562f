"""Runs logs as shards and a merge in stages, and prints the bytes that each kind of task reads and writes.

usage: shards.py BATCH_BINARY LOG_DIR... [--shards N] [--stages M]
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path


def report(label: str, commands: list[list[str]]) -> None:
    summaries = [json.loads(subprocess.check_output([*command, "--json", "--quiet"])) for command in commands]
    read, written = ([summary[field] / 2**20 for summary in summaries] for field in ("bytes_read", "bytes_written"))
    print(
        f"  {len(commands)} x {label:6} read {min(read):7.2f} to {max(read):7.2f} MiB, {sum(read):7.2f} in all;"
        f" wrote {min(written):7.2f} to {max(written):7.2f} MiB, {sum(written):7.2f} in all"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch")
    parser.add_argument("logs", nargs="+")
    parser.add_argument("--shards", type=int, default=8)
    parser.add_argument("--stages", type=int, default=4)
    args = parser.parse_args()
    n, m = args.shards, args.stages
    for log in args.logs:
        print(f"{Path(log).name}: {sum(file.stat().st_size for file in Path(log).iterdir()) / 2**20:.0f} MiB")
        with tempfile.TemporaryDirectory() as work:
            report("shard", [[args.batch, "run", log, "--shard", f"{i}/{n}", "-o", f"{work}/shards/{i}"] for i in range(n)])
            merge = [args.batch, "merge"]
            report("stage", [[*merge, f"{work}/shards", "--shard", f"{j}/{m}", "-o", f"{work}/stages/{j}"] for j in range(m)])
            report("merge", [[*merge, f"{work}/stages", "-o", f"{work}/values.parquet"]])


if __name__ == "__main__":
    main()
