"""Times the sessions job from CSV and from gzipped JSON lines, beside DuckDB on the same files.

usage: text.py BATCH_BINARY DATA_DIR [--runs N] [--memory SIZE] [--goal X]

DATA_DIR holds the `sessions` of workloads.py. The text is written to DATA_DIR-text, once.
Exits 1 when the tables differ or `batch` is less than X times as fast.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from compare import GAMMA, SESSIONS, agree, measure
from peers import duckdb_sql

# By folder: the extension, DuckDB's format, and whether there is one file for all hours.
CASES = {
    "csv": (".csv", "csv", False),
    "one csv": (".csv", "csv", True),
    "jsonl.gz": (".jsonl.gz", "json", False),
    "one jsonl.gz": (".jsonl.gz", "json", True),
}


def write(sessions: Path, folder: Path, extension: str, kind: str, whole: bool) -> None:
    folder.mkdir(parents=True)
    for i, source in enumerate([sessions / "*.parquet"] if whole else sorted(sessions.iterdir())):
        duckdb.sql(f"copy (from read_parquet('{source}')) to '{folder}/part-{i:05}{extension}' (format {kind})")


def time_duckdb(sessions: Path, folder: Path, kind: str, out: Path) -> float:
    # DuckDB takes the times in JSON for text.
    text = f"(select * replace (timestamp::timestamptz as timestamp) from read_{kind}('{folder}/*'))"
    query = duckdb_sql(True, float(GAMMA), sessions, str(out)).replace(f"read_parquet('{sessions}/*.parquet')", text)
    start = time.perf_counter()
    duckdb.sql(query)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch")
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--memory")
    parser.add_argument("--goal", type=float, default=0)
    args = parser.parse_args()
    duckdb.sql("set enable_progress_bar = false; set timezone = 'UTC'")
    sessions, ratios = args.data / "sessions", []
    for name, (extension, kind, whole) in CASES.items():
        folder = Path(f"{args.data.resolve()}-text") / name
        if not folder.exists():
            write(sessions, folder, extension, kind, whole)
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = Path(scratch, "batch.parquet"), Path(scratch, "duckdb.parquet")
            flags = [*SESSIONS, "--state", "url", "--reward", "revenue ?? 0", "--gamma", GAMMA, "-o", str(ours)]
            flags += ["--memory", args.memory] if args.memory else []
            runs = [measure([args.batch, "run", str(folder), *flags], Path(scratch), self_timed=False) for _ in range(args.runs)]
            peer = min(time_duckdb(sessions, folder, kind, theirs) for _ in range(args.runs))
            if not agree(ours, theirs):
                sys.exit(f"{name}: batch and duckdb disagree")
        seconds, peak = min(seconds for seconds, _ in runs), max(peak for _, peak in runs)
        ratios.append(peer / seconds)
        print(f"{name:13} batch {seconds:6.2f} s {peak:5.0f} MiB   duckdb {peer:6.2f} s {ratios[-1]:5.1f}x", flush=True)
    sys.exit(min(ratios) < args.goal)


if __name__ == "__main__":
    main()
