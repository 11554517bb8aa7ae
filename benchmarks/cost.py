"""Counts each kind of invocation's AWS calls, and prices a month of them.

    sam build --config-env dev && .venv/bin/python -m benchmarks.cost 13 500 10000

The stack has its default parameters and one suite, of three checks a table, that runs every quarter
of an hour and fails in one run of ten. Prices are us-east-1's list prices, with no free tier.

Calls and bytes are counted. Billed time is an estimate: processor time at the share of a core that
the memory buys, and a fixed wait for each call. The warehouse's bill, and the time spent waiting
for it, are not known here. The report is measured with a few runs in it, and grows for 30 days.
"""

import argparse
from collections import Counter
from math import ceil

from benchmarks.functions import BUILD, bench

MILLION, GIGABYTE = 1e6, 2**30
TICKS, RUNS = 30 * 24 * 60, 30 * 24 * 4
FAILING_RUNS = RUNS // 10
SECONDS_A_CALL = 0.02
CORE_GIGABYTES = 1769 / 1024
LAMBDAS_OWN_LOG_BYTES = 350
IDLE_POLLS = 5 * 3 * TICKS  # Lambda keeps five long polls of 20 seconds open on a queue
METRICS, SECRETS = 5, 2  # three of Ticks, Commits and Retries; a warehouse's and Slack's
CHARTED_METRICS = 6  # five of the checks function's, and the notifier's DeliveryLag

GIGABYTE_SECOND, INVOCATION, SCHEDULED = 0.0000166667, 0.20 / MILLION, 1.00 / MILLION
LOGGED_GIGABYTE, STORED_GIGABYTE = 0.50, 0.023
ALARM, METRIC, SECRET, QUEUE_REQUEST = 0.10, 0.30, 0.40, 0.40 / MILLION
DASHBOARD = 3.00
CALLS = {
    # operation: its line in the bill, its price, and the bytes that one such price covers
    "GetItem": ("DynamoDB", 0.125 / MILLION, 4096),
    "Query": ("DynamoDB", 0.125 / MILLION, 4096),
    "PutItem": ("DynamoDB", 0.625 / MILLION, 1024),
    "DeleteItem": ("DynamoDB", 0.625 / MILLION, 1024),
    "GetObject": ("S3 requests", 0.40 / MILLION, None),
    "PutObject": ("S3 requests", 5.00 / MILLION, None),
    "ListObjectsV2": ("S3 requests", 5.00 / MILLION, None),
    "DeleteObjects": ("S3 requests", 0, None),
    "Publish": ("SNS, SQS and Scheduler", 0.50 / MILLION, None),
    "ListSubscriptionsByTopic": ("SNS, SQS and Scheduler", 0.50 / MILLION, None),
    "SendMessage": ("SNS, SQS and Scheduler", QUEUE_REQUEST, None),
    "GetSecretValue": ("Secrets Manager", 5.00 / MILLION, None),
    "Invoke": ("Lambda", 0, None),  # priced as the run that it starts
}

TEMPLATE = BUILD.template
GIGABYTES = TEMPLATE["Parameters"]["MemorySize"]["Default"] / 1024
RETENTION = TEMPLATE["Parameters"]["RetentionDays"]["Default"]
DAYS_KEPT = {"results": RETENTION, "runs": RETENTION, "report": 1, "state": 7, "spilled": 7}


def month(tables):
    """Each kind of invocation: how many there are, and what a warm one used."""
    with (
        bench(tables) as lake,
        lake.started("checks") as checks,
        lake.started("notifier") as notifier,
        lake.started("report") as report,
    ):
        checks(lake.next_run(healthy=True))
        report({})
        healthy = checks(lake.next_run(healthy=True))
        assert healthy.answer["statuses"] == {"PASSED": 3 * tables}, healthy.answer
        rebuild, current = report({}), report({})
        idle = checks(lake.idle_tick())
        tick = {"time": (failure := lake.next_run(healthy=False))["time"]}
        _, due = checks(tick), checks(tick)
        assert (idle.answer, due.answer) == ({"started": []}, {"started": ["lake"]})
        failing = checks(failure)
        notifier(lake.wake_ups())
        checks(lake.next_run(healthy=False))
        silent = notifier(lake.wake_ups())
        checks(lake.next_run(healthy=True))
        telling = notifier(lake.wake_ups())
        assert len(lake.slack.messages) == 2
        _, looking = notifier({"tick": True}), notifier({"tick": True})
        with lake.started("watches") as watches:
            _, empty = watches({}), watches({})
    return {
        "idle tick": (TICKS - RUNS, idle),
        "tick that starts a run": (RUNS, due),
        "tick with no units (watches, dbt)": (2 * TICKS, empty),
        "healthy run": (RUNS - FAILING_RUNS, healthy),
        "failing run": (FAILING_RUNS, failing),
        "notifier wake-up, one message": (FAILING_RUNS // 2, telling),
        "notifier wake-up, nothing new": (FAILING_RUNS // 2, silent),
        "notifier tick, nothing open": (TICKS, looking),
        "report, already current": (TICKS - RUNS, current),
        "report, rebuilt": (RUNS, rebuild),
    }


def bill(invocations):
    alarms = sum(r["Type"] == "AWS::CloudWatch::Alarm" for r in TEMPLATE["Resources"].values())
    dollars = Counter(
        {
            "CloudWatch": alarms * ALARM + METRICS * METRIC,
            "Dashboard and its metrics": DASHBOARD + CHARTED_METRICS * METRIC,
            "Secrets Manager": SECRETS * SECRET,
            "SNS, SQS and Scheduler": IDLE_POLLS * QUEUE_REQUEST + 5 * TICKS * SCHEDULED,
        }
    )
    for times, used in invocations.values():
        seconds = (
            used.seconds * max(CORE_GIGABYTES / GIGABYTES, 1) + len(used.calls) * SECONDS_A_CALL
        )
        dollars["Lambda"] += times * (INVOCATION + seconds * GIGABYTES * GIGABYTE_SECOND)
        logged = (used.logged + LAMBDAS_OWN_LOG_BYTES) / GIGABYTE
        dollars["CloudWatch"] += times * logged * LOGGED_GIGABYTE
        for operation, size, folder in used.calls:
            line, price, covers = CALLS[operation]
            dollars[line] += times * price * (max(ceil(size / covers), 1) if covers else 1)
            if folder:
                kept = times * size / GIGABYTE * DAYS_KEPT[folder] / 30
                dollars[f"S3 storage after {RETENTION} days"] += kept * STORED_GIGABYTE
    return {**dict(sorted(dollars.items())), "total": dollars.total()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=int, nargs="*", default=[13, 500, 10_000])
    bills = {}
    for tables in parser.parse_args().tables:
        print(f"\n{f'{tables:,} tables':35}{'a month':>8}{'cpu':>10}{'calls':>6}")
        for name, (times, used) in (invocations := month(tables)).items():
            figures = f"{times:8,}{used.seconds * 1000:7.0f} ms{len(used.calls):6}"
            print(f"{name:35}{figures}  {used.tally}", flush=True)
        bills[tables] = bill(invocations)
    print(f"\n{'dollars a month':35}", *(f"{tables:8,}" for tables in bills))
    for line in next(iter(bills.values())):
        print(f"{line:35}", *(f"{dollars[line]:8.2f}" for dollars in bills.values()))
    waiting = RUNS * 10 * GIGABYTES * GIGABYTE_SECOND
    print(f"\nAdd {waiting:.2f} for every 10 seconds that each run waits for its warehouse.")


if __name__ == "__main__":
    main()
