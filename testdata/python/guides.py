"""Writes the made-up logs that the guides use.

usage: guides.py TESTDATA_DIR
"""

import csv
import datetime as dt
import json
import random
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

# Each page's links and their weights. None leaves the shop.
LINKS: dict[str, dict[str | None, int]] = {
    "home": {"search": 4, "product": 3, None: 3},
    "search": {"product": 6, "search": 1, None: 3},
    "product": {"cart": 3, "search": 2, "product": 1, None: 4},
    "cart": {"checkout": 5, "product": 2, None: 3},
}
LINES = [{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {1, 4, 7}, {2, 5, 8}, {3, 6, 9}, {1, 5, 9}, {3, 5, 7}]


def write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def session(rng: random.Random, user: int, start: dt.datetime) -> list[tuple[object, ...]]:
    """The arm `express` buys at more of its checkouts. Every hundredth user is a bot."""
    arm = "express" if user % 2 else "control"
    device = "bot" if user % 100 == 0 else "phone" if user % 5 < 3 else "desktop"
    rows: list[tuple[object, ...]] = []
    page: str | None = rng.choice(["home", "home", "product"])
    while page:
        buys = page == "checkout" and device != "bot" and rng.random() < (0.85 if arm == "express" else 0.4)
        rows.append(
            (f"{start:%F %T}", f"u{user}", page, "purchase" if buys else "view", rng.randint(10, 90) if buys else "", device, arm)
        )
        start += dt.timedelta(seconds=rng.randint(10, 600))
        links = LINKS.get(page, {None: 1})
        page = rng.choices(list(links), list(links.values()))[0]
    return rows


def shop(rng: random.Random, folder: Path) -> None:
    first = dt.datetime(2026, 3, 1)
    starts = [first + dt.timedelta(seconds=rng.randrange(70 * 3600)) for _ in range(2000)]
    rows = sorted(row for start in starts for row in session(rng, rng.randrange(900), start))
    for day in ("2026-03-01", "2026-03-02", "2026-03-03"):
        write_csv(
            folder / f"{day}.csv",
            "timestamp user_id page event revenue device arm",
            (r for r in rows if str(r[0]).startswith(day)),
        )


def tic_tac_toe(rng: random.Random) -> tuple[str, int]:
    """Returns the squares of a random game, and its result for the first player."""
    moves = rng.sample(range(1, 10), 9)
    for played in range(5, 10):
        if any(line <= set(moves[(played - 1) % 2 : played : 2]) for line in LINES):
            return " ".join(map(str, moves[:played])), 1 if played % 2 else -1
    return " ".join(map(str, moves)), 0


def rollout(rng: random.Random) -> dict[str, object]:
    plan = rng.choice(["guess", "work"])
    right = rng.random() < (0.9 if plan == "work" else 0.3)
    return {"prompt_id": 1, "tokens": [plan, "42" if right else "41"], "score": int(right)}


def main() -> None:
    folder, rng = Path(sys.argv[1]), random.Random(1)
    shop(rng, folder / "events")
    write_csv(folder / "guides/games.csv", "moves result", (tic_tac_toe(rng) for _ in range(3000)))
    paths = [rng.choices(["ads", "email", "search"], k=rng.randint(1, 3)) for _ in range(300)]
    write_csv(
        folder / "guides/paths.csv",
        "path converted",
        ((" > ".join(p), int(rng.random() < 0.1 + 0.3 * ("email" in p))) for p in paths),
    )
    (folder / "guides/rollouts.jsonl").write_text("".join(json.dumps(rollout(rng)) + "\n" for _ in range(100)))


if __name__ == "__main__":
    main()
