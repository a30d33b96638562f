"""Times each feature through the command line, the Go API and Python, on a small and a large log.

usage: features.py BIN_DIR DATA_DIR [PATTERN...] [--seed N] [--small N] [--large N] [--runs N] [--routes A,B] [--profiles DIR]

BIN_DIR holds `batch`, and `library` from bench/library. A pattern is a regular expression for the names of cases.
The command line is timed as a whole process, and Go and Python for their one call. Peak memory is that of the largest process.
The logs are kept in DATA_DIR, and take 2 GB. A dash is a route that lacks the feature.
Exits 1 when the routes write different tables.
"""

import argparse
import json
import re
import resource
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from compare import measure
from feature_cases import CASES, RESULTS, Case
from feature_logs import BENCH, TABLES, WRITERS, Logs

ROUTES = ["cli", "go", "python"]
WITHOUT_OUTPUT = {"show", "inspect", "evaluate"}


@dataclass(order=True)
class Cost:
    seconds: float
    peak: float
    cpu: float


def offers(route: str, case: Case) -> bool:
    if "in-memory" in case.flags:
        return route == "python"
    return route != "go" or case.command not in {"show", "diff", "report"}


def install_package(batch: Path, folder: Path) -> None:
    """Lays out the package as `pip install --target` does, which saves building a wheel."""
    shutil.copytree(BENCH.parent / "python/mcbatch", folder / "mcbatch")
    (folder / "bin").mkdir()
    (folder / "bin/mcbatch").symlink_to(batch)
    (folder / "mcbatch-0.dist-info").mkdir()
    (folder / "mcbatch-0.dist-info/METADATA").write_text("Name: mcbatch\nVersion: 0\n")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fingerprint(path: Path) -> list[float]:
    """The rows of a table, and the sum of its first column of floats."""
    file = pq.ParquetFile(path)
    name = next(field.name for field in file.schema_arrow if field.type == pa.float64())
    return [file.metadata.num_rows, np.nansum(np.abs(file.read([name])[name].to_numpy()))]


class Bench:
    """Runs cases on the logs of one size."""

    def __init__(self, args: argparse.Namespace, rows: int, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.logs = Logs(args.data.resolve() / f"{rows}-rows-seed-{args.seed}", rows, args.seed)
        self.results = self.logs.folder / "results"
        shutil.rmtree(self.results, ignore_errors=True)  # another binary may have written them
        self.results.mkdir(parents=True)

    def prepare(self, case: Case) -> None:
        """Writes the logs and the results that a case reads."""
        for path in [*case.inputs, case.before, *(case.flags.get(flag, "") for flag in ["policy", "q", "values"])]:
            log = path.split("/")[0]
            if log in TABLES or log in WRITERS:
                self.logs.ensure(log)
            if path in RESULTS and not (self.logs.folder / path).exists():
                self.prepare(RESULTS[path])
                self.run("cli", RESULTS[path], self.logs.folder / path)

    def command(self, route: str, case: Case, output: Path) -> list[str]:
        flags = case.flags if case.command in WITHOUT_OUTPUT else case.flags | {"output": str(output)}
        job = json.dumps(flags | {"inputs": case.inputs})
        if route == "go":
            return [str(self.args.bin / "library"), case.command, job]
        if route == "python":
            return [f"PYTHONPATH={self.scratch}", sys.executable, str(BENCH / "call.py"), case.command, job]
        words = [str(self.args.bin / "batch"), case.command, *case.inputs]
        for name, values in flags.items():
            words += [f"--{name}={value}" for value in (values if isinstance(values, list) else [values])]
        return words

    def run(self, route: str, case: Case, output: Path, *more: str) -> Cost:
        output.unlink(missing_ok=True)
        if case.before:
            shutil.copy(self.logs.folder / case.before, output)
        command = ["env", "-C", str(self.logs.folder), *self.command(route, case, output), *more]
        cpu = children_cpu()
        seconds, peak = measure(command, self.scratch, self_timed=route != "cli")
        return Cost(seconds, peak, children_cpu() - cpu)

    def time(self, name: str) -> dict[str, Cost]:
        """Returns the best run of each route that offers the case."""
        case = CASES[name]
        self.prepare(case)
        output = self.results / "output"
        costs = {}
        tables = []
        for route in self.args.routes:
            if offers(route, case):
                costs[route] = min(self.run(route, case, output) for _ in range(self.args.runs))
                if case.command not in WITHOUT_OUTPUT | {"report"}:
                    tables.append(fingerprint(output))
        if not all(np.allclose(table, tables[0], rtol=1e-6) for table in tables):
            sys.exit(f"{name}: the routes disagree in rows or values: {tables}")
        return costs

    def profile(self, name: str, folder: Path) -> None:
        if offers("go", CASES[name]):
            folder.mkdir(parents=True, exist_ok=True)
            file = folder.resolve() / ("-".join(re.findall(r"\w+", name)) + ".prof")
            self.run("go", CASES[name], self.results / "output", str(file))


def chosen_cases(patterns: list[str]) -> list[str]:
    """Returns the cases that match, each after its plain case."""
    chosen = []
    plain = ""
    for name in CASES:
        if name.startswith("plain"):
            plain = name
        if not patterns or any(re.search(pattern, name) for pattern in patterns):
            chosen += [plain, name]
    return list(dict.fromkeys(chosen))


def cells(routes: list[str], figures: dict[str, float], digits: int = 0) -> str:
    return "".join(f"{figures[route]:7.{digits}f}" if route in figures else "      -" for route in routes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bin", type=lambda path: Path(path).resolve())
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=3_000_000)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--routes", type=lambda text: text.split(","), default=ROUTES)
    parser.add_argument("--profiles", type=Path, help="also write a CPU profile of each case of the Go API on the large log")
    args = parser.parse_args()
    names = chosen_cases(args.patterns)
    if not names or not set(args.routes) <= set(ROUTES):
        parser.error(f"the routes are {', '.join(ROUTES)}; the cases are {'; '.join(CASES)}")
    titles = [f"{args.small:,} rows, ms", f"{args.large:,} rows, ms", "times plain", "peak MiB"]
    print(f"{f'seed {args.seed}':27}", *(title.rjust(7 * len(args.routes)) for title in titles), " CPU ms", sep=" |")
    print(" " * 27, *["".join(f"{route:>7}" for route in args.routes)] * len(titles), "    cli", sep=" |")
    with tempfile.TemporaryDirectory() as scratch:
        install_package(args.bin / "batch", Path(scratch))
        small_bench = Bench(args, args.small, Path(scratch))
        large_bench = Bench(args, args.large, Path(scratch))
        plain: dict[str, Cost] = {}
        for name in names:
            small = small_bench.time(name)
            large = large_bench.time(name)
            if name.startswith("plain"):
                plain = large
            columns = [
                cells(args.routes, {route: 1000 * cost.seconds for route, cost in small.items()}),
                cells(args.routes, {route: 1000 * cost.seconds for route, cost in large.items()}),
                cells(args.routes, {route: cost.seconds / plain[route].seconds for route, cost in large.items()}, 1),
                cells(args.routes, {route: cost.peak for route, cost in large.items()}),
                cells(["cli"], {route: 1000 * cost.cpu for route, cost in large.items()}),
            ]
            print(f"{name:27}", *columns, sep=" |", flush=True)
            if args.profiles:
                large_bench.profile(name, args.profiles)


if __name__ == "__main__":
    main()
