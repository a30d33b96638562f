"""usage: attempts.py EVENT-LOG SHARD. Prints how each attempt at a shard ended, by Spark's own record."""

import json
import sys
from pathlib import Path

events = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
ends = (event for event in events if event["Event"] == "SparkListenerTaskEnd" and event["Stage ID"] == 0)
print(*(end["Task End Reason"]["Reason"] for end in ends if end["Task Info"]["Index"] == int(sys.argv[2])))
