"""What the peers' scripts share. It runs in their environments, so it imports no library."""

import json


def is_right(reply, expected):
    answer = json.loads(reply)
    checks = [
        answer["urgency"] == expected["urgency"],
        answer["team"] in expected["teams"],
        expected["words"] in answer["summary"],
    ]
    return all(checks)


def report(verdicts):
    """As evalbot's `--json` has it."""
    print(json.dumps({"totals": {"passed": sum(verdicts), "failed": verdicts.count(False)}}))
