"""Computes a table with Spark as the scheduler of batch processes, which exchange data only through storage.

It passes no credentials: batch finds them in each executor's own environment or role.
"""

import argparse
import shlex
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext, SparkFiles
from pyspark.accumulators import AddingAccumulatorParam

MAX_STAGES = 256
NOT_WORTH_A_RETRY = (2, 3)
# The flags of batch run that a merge needs too. All others reach it inside the shards' results.
COMMON_FLAGS = ("--s3-endpoint", "--s3-auth", "--workers", "--memory", "--spill-dir", "--config")
LAST_MERGE_FLAGS = ("--partial", "--no-annex")

Command = list[str]
Outcome = subprocess.CompletedProcess[str]


def location(text: str) -> str:
    if not text.startswith(("s3://", "/")):
        raise argparse.ArgumentTypeError(f"every executor must find {text}, so give an s3:// URL or an absolute path")
    return text.rstrip("/")


def parse_arguments() -> tuple[argparse.Namespace, Command]:
    """Returns the driver's own arguments, and the rest, which are for batch run."""
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to batch run.", allow_abbrev=False)
    parser.add_argument("--batch", required=True, type=Path, metavar="FILE", help="the binary to send to the executors")
    parser.add_argument("--shards", required=True, type=int, metavar="N", help="read the log in N tasks")
    parser.add_argument("--stages", default=0, type=int, metavar="M", help="merge in M tasks before the last merge")
    parser.add_argument("--work", required=True, type=location, metavar="FOLDER", help="where partial results go")
    parser.add_argument("--output", required=True, type=location, metavar="FILE", help="where the table goes")
    for flag in LAST_MERGE_FLAGS:
        parser.add_argument(flag, dest="last", action="append_const", const=flag, default=[], help="as in batch merge")
    for flag in COMMON_FLAGS:
        parser.add_argument(flag, dest=flag, metavar="VALUE", help="as in batch, for every task")
    job, run_arguments = parser.parse_known_args()
    if not job.batch.is_file():
        parser.error(f"--batch: {job.batch} is not a file")
    if job.shards < 1 or not 0 <= job.stages <= MAX_STAGES:
        parser.error(f"--shards must be at least 1, and --stages at most {MAX_STAGES}")
    if any(argument.startswith("--episodes-out") for argument in run_arguments):
        parser.error("--episodes-out needs a plain batch run: each shard would overwrite the file")
    return job, run_arguments


def plan(job: argparse.Namespace, run_arguments: Command, cpus: int) -> dict[str, list[Command]]:
    """Returns the commands of each round. They write to a new folder, which holds nothing of any other job."""
    work = f"{job.work}/{uuid.uuid4()}"
    # Left alone, each of the tasks on a machine would take all of its processors and half of its memory.
    defaults = {"--workers": str(cpus), "--memory": f"{cpus}GiB"}
    common = [f"{flag}={value}" for flag in COMMON_FLAGS if (value := getattr(job, flag) or defaults.get(flag))]

    def split(command: Command, count: int, folder: str) -> list[Command]:
        return [[*command, *common, f"--shard={i}/{count}", f"--output={folder}/{i}.parquet"] for i in range(count)]

    parts = f"{work}/shards"
    rounds = {"shards": split(["run", *run_arguments], job.shards, parts)}
    if job.stages:
        rounds["stages"] = split(["merge", parts], job.stages, f"{work}/stages")
        parts = f"{work}/stages"
    rounds["merge"] = [["merge", parts, *common, *job.last, f"--output={job.output}"]]
    return rounds


def execute(binary: str, command: Command) -> Outcome:
    """Runs on an executor. Spark retries any task that raises, so a failure that is not worth it is returned."""
    outcome = subprocess.run(
        [SparkFiles.get(binary), *command],
        cwd=SparkFiles.getRootDirectory(),  # where spark-submit --files puts a policy or a config file
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if outcome.returncode not in (0, *NOT_WORTH_A_RETRY):
        raise RuntimeError(describe(outcome))
    return outcome


def describe(outcome: Outcome) -> str:
    return f"batch {shlex.join(outcome.args[1:])} ended with exit code {outcome.returncode}:\n{outcome.stderr.rstrip()}"


def run_round(spark: SparkContext, name: str, binary: str, commands: list[Command]) -> Outcome:
    """Runs each command as a task. Returns a failure, without waiting for the other tasks, or else the first outcome."""
    # Unlike the results of a job, an accumulator reaches the driver task by task.
    failures = spark.accumulator((), AddingAccumulatorParam(()))

    def task(command: Command) -> Outcome:
        outcome = execute(binary, command)
        if outcome.returncode:
            failures.add((outcome,))
        return outcome

    def collect() -> list[Outcome]:
        spark.setJobDescription(name)
        return list(spark.parallelize(commands, len(commands)).map(task).collect())

    with ThreadPoolExecutor() as pool:
        outcomes = pool.submit(collect)
        while wait([outcomes], timeout=0.2).not_done:
            if failures.value:
                spark.cancelAllJobs()
    return max(failures.value or outcomes.result(), key=lambda outcome: outcome.returncode)


def main() -> int:
    job, run_arguments = parse_arguments()
    with SparkContext(appName="mcbatch") as spark:
        spark.setLogLevel("WARN")
        spark.addFile(str(job.batch.absolute()))
        for name, commands in plan(job, run_arguments, int(spark.getConf().get("spark.task.cpus", "1"))).items():
            try:
                outcome = run_round(spark, name, job.batch.name, commands)
            except Py4JJavaError as error:
                print(str(error.java_exception).partition("\n\tat ")[0], file=sys.stderr)
                return 1
            if outcome.returncode:
                print(describe(outcome), file=sys.stderr)
                return outcome.returncode
    print(outcome.stderr, end="", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
