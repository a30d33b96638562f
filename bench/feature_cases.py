"""The cases of features.py, each written once for all routes."""

from dataclasses import dataclass
from typing import Any

from feature_logs import DAYS


@dataclass
class Case:
    """A command, its inputs, and its options by the names of their flags, with the types of their fields in Go."""

    command: str
    inputs: list[str]
    flags: dict[str, Any]
    # The result that an update finds at its output.
    before: str = ""


def case(command: str, *inputs: str, before: str = "", **flags: object) -> Case:
    return Case(command, list(inputs), {name.rstrip("_").replace("_", "-"): value for name, value in flags.items()}, before)


def shop(command: str, *inputs: str, **flags: Any) -> Case:  # noqa: ANN401
    roles: dict[str, Any] = {"stream": ["user_id"], "idle": "30m", "state": ["url"], "reward": "revenue ?? 0"}
    return case(command, *(inputs or ["shop"]), **(roles | flags))


def days_without(missing: int) -> list[str]:
    return [f"shop/day-{day:02}.parquet" for day in range(1, DAYS + 1) if day != missing]


def estimators(log: str, policy: str, q: str, suffix: str = "") -> dict[str, Case]:
    cases = {
        "Q": case("run", log, action=["action"]),
        "alpha": case("run", log, alpha=0.01),
        "--policy": case("run", log, policy=policy),
        "--target": case("run", log, target="model"),
        "evaluate --q": case("evaluate", log, policy=policy, q=q, in_sample=True),
        "improve": case("improve", q, min_episodes=2),
        "bootstrap": case("run", log, terminated="none", truncated="terminated", on_truncated="bootstrap", gamma=0.99),
        "TD": case("run", log, method="td"),
        "annotate": case("annotate", log),
    }
    return {name + suffix: job for name, job in cases.items()}


# The results that cases read. The binary under test computes them, outside the timing.
RESULTS = {
    "results/v": case("run", "steps"),
    "results/q": case("run", "steps", action=["action"]),
    "results/many_q": case("run", "many_keys", action=["action"]),
    "results/many_policy": case("improve", "results/many_q", min_episodes=1, epsilon=0.9),
    "results/old": case("run", "many_keys", where_episode="episode_id % 2 == 0"),
    "results/new": case("run", "many_keys", where_episode="episode_id % 2 == 1"),
    "results/arms": shop("run", by=["arm"]),
    "results/last_night": shop("update", *days_without(DAYS)),
    "results/with_a_gap": shop("update", *days_without(DAYS - 3)),
    **{f"results/day_{day}": shop("run", f"shop/day-{day:02}.parquet", partial=True) for day in range(1, DAYS + 1)},
}

ROW_TIME = "from_unix(episode_id * 10000 + step, 's')"

# A case whose name starts with "plain" is the yardstick for those that follow it.
CASES = {
    "plain, steps in order": case("run", "steps"),
    "a table in memory": case("run", "steps", in_memory=True),
    "every-visit": case("run", "steps", visit="every"),
    "--where": case("run", "steps", where="action != 3"),
    "lag": case("run", "steps", state=["state", "before=lag(action) ?? -1"]),
    "step_index, running_sum": case("run", "steps", state=["t=step_index()", "ahead=running_sum(reward) > 0"]),
    "path of 3": case("run", "steps", state=["path(action, 3)"]),
    "path_id": case("run", "steps", state=["path_id(action)"]),
    "--where-episode, steps": case("run", "steps", where_episode="episode_length() > 3"),
    "--unit": case("run", "steps", unit="episode_id % 5000"),
    "--by, steps": case("run", "steps", by=["group=episode_id % 4"]),
    "--horizon 10": case("run", "steps", horizon="10"),
    "--return max, steps": case("run", "steps", return_=["max"]),
    "--sign": case("run", "steps", sign="step % 2 == 0 ? 1 : -1"),
    "--steps": case("run", "paths", steps="channel=split(path, ' > ')", state=["channel"], outcome="converted"),
    **estimators("steps", "policy/log.parquet", "results/q"),
    "TD, a random walk": case("run", "walk", method="td"),
    "evaluate --target": case("evaluate", "steps", target="model", clip=20),
    "annotate --values --lambda": case("annotate", "steps", values="results/v", lambda_=0.95),
    "linear, 8 numbers": case("run", "sensors", features=["observation"]),
    "linear, tiles": case("run", "sensors", features=["tiles(observation[0], 0.5, 4)"]),
    "inspect": case("inspect", "steps"),
    "one-step episodes": case("run", "one_step"),
    "one huge episode": case("run", "huge_episode"),
    "one hot key": case("run", "steps", state=["0"], visit="every"),
    "text keys": case("run", "text_keys"),
    "struct keys": case("run", "struct_keys"),
    "vector keys": case("run", "vector_keys"),
    "binned vector keys": case("run", "vector_keys", state=["bin(state, 2)"]),
    "a composite key per row": case("run", "steps", state=["episode_id", "step"]),
    "text ids": case("run", "text_ids"),
    "shuffled rows": case("run", "shuffled"),
    "shuffled rows, --partial": case("run", "shuffled", partial=True),
    "events in time order": case("run", "events"),
    "events in no order": case("run", "shuffled", step="none", order=["step"]),
    "decimals": case("run", "decimals"),
    "one giant row group": case("run", "giant_group"),
    "tiny row groups": case("run", "tiny_groups"),
    "200 unused columns": case("run", "wide"),
    "Arrow": case("run", "arrow"),
    "Feather, compressed": case("run", "feather"),
    "256 environments in turn": case("run", "environments"),
    "256 streams in turn": case("run", "environments", stream=["env"]),
    "one stream": case("run", "steps", episode=["none"], step="none"),
    "--final-row": case("run", "steps", final_row=True),
    "--episodes-out": case("run", "steps", episodes_out="results/episodes"),
    "sparse rewards as nulls": case("run", "null_rewards", reward="reward ?? 0"),
    "arithmetic": case("run", "steps", reward="reward * 2 - action", state=["floor(state / 10)"]),
    "hour of a time": case("run", "steps", state=[f"{ROW_TIME}.Hour()"]),
    "a function of new values": case("run", "steps", state=["bitand(episode_id * 10000 + step, 7)"]),
    "part of a text": case("run", "json", state=["split(props, ',')[0]"]),
    "member of JSON": case("run", "json", state=["string(fromJSON(props).page)"]),
    "sum of a list": case("run", "vector_keys", reward="sum(state)"),
    "condition on text": case("run", "text_keys", reward="state == 'page-7' or state startsWith 'page-1'"),
    "plain, many keys": case("run", "many_keys"),
    **estimators("many_keys", "results/many_policy", "results/many_q", ", many keys"),
    "show, many keys": case("show", "results/new"),
    "show --top, many keys": case("show", "results/new", top=10),
    "show --sort, many keys": case("show", "results/new", sort="value"),
    "diff, many keys": case("diff", "results/old", "results/new"),
    "report, many keys": case("report", "results/new"),
    "report of two, many keys": case("report", "results/old", "results/new"),
    "plain, a shop's sessions": shop("run"),
    "--unit none": shop("run", unit="none"),
    "a pair of pages": shop("run", state=["before=lag(url) ?? 'start'", "url"]),
    "ever": shop("run", state=["url", "bought=ever(event == 'purchase')"]),
    "--where-episode": shop("run", where_episode="episode_any(event == 'purchase')"),
    "--outcome": shop("run", reward="0", outcome="episode_any(event == 'purchase')"),
    "--by, two": shop("run", by=["arm", "country"]),
    "two metrics": shop("run", reward="orders=event == 'purchase',revenue=revenue ?? 0"),
    "--horizon 30m": shop("run", horizon="30m"),
    "--per": shop("run", gamma=0.9, per="10m"),
    "--return max": shop("run", reward="event == 'purchase'", return_=["max"]),
    "--window 7d": shop("run", window="7d"),
    "--event-id": shop("run", event_id="event_id"),
    "annotate, sessions": shop("annotate"),
    "linear, text": shop("run", state=[], features=["country", "arm", "step_index()"]),
    "CSV": shop("run", "shop_csv"),
    "JSON lines": shop("run", "shop_jsonl"),
    "Delta": shop("run", "shop_delta"),
    "Iceberg": shop("run", "shop_iceberg"),
    "update, first night": shop("update"),
    "update, calm night": shop("update", before="results/last_night"),
    "update, a day repaired": shop("update", before="results/with_a_gap"),
    "merge of 28 days": case("merge", *(f"results/day_{day}" for day in range(1, DAYS + 1))),
    "diff --against": case("diff", "results/arms", by="arm", against="control"),
    "report --against": case("report", "results/arms", by="arm", against="control"),
}
