"""Feeds a shop's events to `batch update` night by night, and prints what each night reads and writes.

Some rows come up to three days late, and a few a night are dated 1970 or months ahead. No --on- flag is given.
The log and the result lie in a MinIO that the script starts on loopback, or on disk without --minio.
With --baseline, a log with nothing late is also fed to both programs, and their times are compared.

usage: nights.py BATCH_BINARY [--minio MINIO_BINARY] [--baseline BATCH_BINARY] [--nights N] [--rows N]
"""

import argparse
import contextlib
import json
import os
import resource
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs
from workloads import Rng, episodes, skewed

DAY = 86_400_000_000
START = 20_454 * DAY  # 2026-01-01, in microseconds
FILES_A_NIGHT = 4
ROLES = ["--stream", "user_id", "--idle", "30m", "--state", "page"]


@dataclass
class Place:
    """Where logs and results lie."""

    files: fs.FileSystem
    root: str
    scheme: str = ""

    def url(self, name: str) -> str:
        return f"{self.scheme}{self.root}/{name}"


@contextlib.contextmanager
def minio(binary: str, folder: str) -> Iterator[Place]:
    """Starts MinIO, and points this process and its children at it alone."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    user, password = "mcbatch", secrets.token_hex(16)
    for name in [name for name in os.environ if name.startswith(("AWS_", "MINIO_"))]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID=user, AWS_SECRET_ACCESS_KEY=password, AWS_REGION="us-east-1")
    os.environ.update(AWS_ENDPOINT_URL_S3=f"http://{address}", AWS_EC2_METADATA_DISABLED="true", no_proxy="127.0.0.1")
    os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    env = dict(os.environ, MINIO_ROOT_USER=user, MINIO_ROOT_PASSWORD=password, MINIO_UPDATE="off", MINIO_BROWSER="off")
    with subprocess.Popen([binary, "server", folder, "--address", address, "--quiet"], env=env) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/minio/health/cluster"):
                    break
                time.sleep(0.2)
            files = fs.S3FileSystem(
                access_key=user,
                secret_key=password,
                region="us-east-1",
                endpoint_override=f"http://{address}",
                allow_bucket_creation=True,
            )
            files.create_dir("nights")
            yield Place(files, "nights", "s3://")
        finally:
            server.terminate()


def events(rng: Rng, day: int, rows: int) -> pa.Table:
    """Returns the events of the sessions that start on a day. Users come back on other days."""
    lengths, session, _ = episodes(rng, rows, 12)
    count = len(session)
    elapsed = np.cumsum(rng.integers(1_000_000, 300_000_000, count))
    elapsed -= np.repeat(elapsed[np.cumsum(lengths) - lengths], lengths)
    times = START + day * DAY + rng.integers(0, DAY, len(lengths))[session] + elapsed
    users = pa.array([f"user-{n:012}" for n in rng.integers(0, rows // 4, len(lengths))])
    pages = pa.array([f"/catalog/item-{n}" for n in range(2_000)])
    return pa.table(
        {
            "user_id": users.take(session),
            "timestamp": times,
            "page": pages.take(skewed(rng, count, len(pages))),
            "reward": np.where(rng.random(count) < 0.01, rng.integers(100, 20_000, count) / 100, 0.0),
        }
    )


def nights(count: int, rows: int, messy: bool) -> Iterator[pa.Table]:
    """Yields the rows that have arrived by each midnight."""
    rng = np.random.default_rng(15)
    waiting: list[pa.Table] = []
    for day in range(count):
        fresh = events(rng, day, rows)
        late = messy * (rng.random(len(fresh)) < 0.02)
        arrival = fresh["timestamp"].to_numpy() + late * rng.integers(0, 3 * DAY, len(fresh))
        table = pa.concat_tables([*waiting, fresh.append_column("arrival", pa.array(arrival))])
        due = table["arrival"].to_numpy() < START + (day + 1) * DAY
        waiting = [table.filter(~due)]
        table = table.filter(due).sort_by("arrival").drop_columns("arrival")
        times = table["timestamp"].to_numpy().copy()
        if messy:
            wrong = rng.choice(len(times), 6, replace=False)
            times[wrong[:3]] = rng.integers(1, DAY, 3)
            times[wrong[3:]] += rng.integers(30 * DAY, 200 * DAY, 3)
        yield table.set_column(1, "timestamp", pa.array(times, pa.timestamp("us", "UTC")))


def deliver(place: Place, log: str, night: int, table: pa.Table) -> None:
    place.files.create_dir(f"{place.root}/{log}")
    size = -(-len(table) // FILES_A_NIGHT)
    for part in range(FILES_A_NIGHT):
        path = f"{place.root}/{log}/{night:04}-{part}.parquet"
        pq.write_table(table.slice(part * size, size), path, filesystem=place.files, compression="zstd")


def call(*command: str) -> dict[str, Any]:
    """Returns a command's summary, with its processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    summary: dict[str, Any] = json.loads(subprocess.check_output([*command, "--json", "--quiet"]))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    summary["cpu"] = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return summary


def messy_nights(batch: str, place: Place, count: int, rows: int) -> None:
    """Fails if any night stops, or if the last result differs from one run."""
    log, result = place.url("messy"), place.url("messy.parquet")
    print("night  nights' rows read  late rows  days recomputed  result MiB  seconds")
    most = 0.0
    for night, table in enumerate(nights(count, rows, messy=True), 1):
        deliver(place, "messy", night, table)
        summary = call(batch, "update", log, "-o", result, *ROLES)
        found = summary["update"]
        read = found["rows_scanned"] / rows
        most = max(most, read)
        if night % 10 == 0 or night == count:
            print(
                f"{night:5} {read:18.2f} {found['late_rows']:10} {len(found['recomputed']):16}"
                f" {summary['bytes_written'] / 2**20:11.2f} {summary['seconds']:8.2f}"
            )
    merged, whole = call(batch, "merge", result)["table"], call(batch, "run", log, *ROLES)["table"]
    assert [(row["page"], row["count"]) for row in merged] == [(row["page"], row["count"]) for row in whole]
    assert np.allclose([row["value"] for row in merged], [row["value"] for row in whole], rtol=1e-12, atol=1e-12)
    print(f"No night stopped, none read over {most:.2f} nights' rows, and the result equals one run.")


def calm_nights(programs: list[str], place: Place, count: int, rows: int) -> None:
    summaries: list[list[dict[str, Any]]] = [[] for _ in programs]
    for night, table in enumerate(nights(count, rows, messy=False)):
        deliver(place, "calm", night, table)
        for i, batch in enumerate(programs):
            summaries[i].append(call(batch, "update", place.url("calm"), "-o", place.url(f"calm-{i}.parquet"), *ROLES))
    for batch, own in zip(programs, summaries, strict=True):
        seconds, cpu = (statistics.median(s[field] for s in own[count // 2 :]) for field in ("seconds", "cpu"))
        size = own[-1]["bytes_written"] / 2**20
        print(f"Nothing late, {batch}: {seconds:.3f} s, {cpu:.3f} s of processor time, a result of {size:.2f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch")
    parser.add_argument("--minio")
    parser.add_argument("--baseline")
    parser.add_argument("--nights", type=int, default=90)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows a night")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        place = stack.enter_context(minio(args.minio, folder)) if args.minio else Place(fs.LocalFileSystem(), folder)
        if args.nights > 0:
            messy_nights(args.batch, place, args.nights, args.rows)
        if args.baseline:
            calm_nights([args.batch, args.baseline], place, 20, args.rows)


if __name__ == "__main__":
    main()
