"""Times questions about whole sessions beside the same answers in DuckDB, and checks that they agree.

usage: questions.py BATCH_BINARY SESSIONS_DIR [QUESTION...] [--runs N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb
from compare import SESSIONS, measure
from peers import sessions_sql

SESSION = "partition by user_id, s order by timestamp"
LATER = f"over ({SESSION} desc rows unbounded preceding)"

# Each has the flags of batch, the key's columns, and SQL that gives those and g for every step of the view `steps`.
QUESTIONS = {
    "pair of pages": (
        ["--state", "before=lag(url) ?? 'start',url", "--reward", "revenue ?? 0"],
        "before, url",
        f"select *, coalesce(lag(url) over ({SESSION}), 'start') as before, sum(coalesce(revenue, 0)) {LATER} g from steps",
    ),
    "horizon": (
        ["--state", "url", "--reward", "revenue ?? 0", "--horizon", "30m"],
        "url",
        f"""select *, sum(coalesce(revenue, 0)) over ({SESSION} range between current row and interval 30 minutes following) g
            from steps""",
    ),
    "two metrics by two segments": (
        [
            "--state",
            "url",
            "--reward",
            "buy=event == 'purchase',revenue=revenue ?? 0",
            "--return",
            "buy=max",
            "--by",
            "device,country",
        ],
        'metric, "by", segment, url',
        None,
    ),
}

# The first visits are found once, and then summed for each metric and segment.
SEGMENTS = f"""
    with returns as (
        select *, max((event = 'purchase')::double) {LATER} buy, sum(coalesce(revenue, 0)) {LATER} total from steps
    ), visits as (
        select url, device, country, arg_min(buy, timestamp) buy, arg_min(total, timestamp) revenue
        from returns group by user_id, s, url, device, country
    ), means as (
        select case when grouping(device) = 0 then 'device' when grouping(country) = 0 then 'country' else 'all' end as "by",
            coalesce(device, country, '') segment, url, avg(buy) buy, avg(revenue) revenue, count(*) as count
        from visits group by grouping sets ((url), (device, url), (country, url))
    ) unpivot means on buy, revenue into name metric value value"""


def answer_sql(key: str, returns: str | None) -> str:
    if returns is None:
        return SEGMENTS
    visits = f"select {key}, arg_min(g, timestamp) g from ({returns}) group by user_id, s, {key}"
    return f"select {key}, avg(g) as value, count(*) as count from ({visits}) group by {key}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch")
    parser.add_argument("log", type=Path)
    parser.add_argument("questions", nargs="*", default=list(QUESTIONS))
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    connection.execute(f"create view steps as {sessions_sql(f"read_parquet('{args.log}/*.parquet')")}")
    for name in args.questions:
        flags, key, returns = QUESTIONS[name]
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = f"{scratch}/batch.parquet", f"{scratch}/duckdb.parquet"
            command = [args.batch, "run", str(args.log), *SESSIONS, *flags, "-o", ours]
            seconds, memory = min(measure(command, Path(scratch), False) for _ in range(args.runs))
            start = time.perf_counter()
            connection.execute(f"copy (select * from ({answer_sql(key, returns)}) order by {key}) to '{theirs}'")
            peer = time.perf_counter() - start
            differing = connection.execute(
                f"""select 1 from '{ours}' a full join '{theirs}' b using ({key})
                    where a.count is distinct from b.count or abs(a.value - b.value) > 1e-9 * (1 + abs(a.value))"""
            ).fetchall()
        if differing:
            raise SystemExit(f"{name}: batch and DuckDB differ in {len(differing)} rows")
        print(f"{name:28} batch {seconds:5.2f} s {memory:5.0f} MiB   DuckDB {peer:6.2f} s {peer / seconds:5.1f}x")


if __name__ == "__main__":
    main()
