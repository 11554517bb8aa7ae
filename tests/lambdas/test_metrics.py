"""The dashboard charts what the functions send."""

import json
import time

from tests.lambdas.template import resources


def sent(capsys):
    lines = (json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line)
    return {
        metric["Name"]: line[metric["Name"]][0]
        for line in lines
        for metric in line["_aws"]["CloudWatchMetrics"][0]["Metrics"]
    }


def play(functions, laptop):
    laptop.write("config/suites/lake.yml", "{catalog: lake, bronze_tables: [orders, missing]}")
    functions.tick()
    records = functions.queued()
    for record in records:
        record["attributes"]["SentTimestamp"] = str(int((time.time() - 90) * 1000))
    functions.notify(records)
    functions.tick(1)


def test_each_chart_has_its_metric(functions, laptop, capsys):
    play(functions, laptop)
    values = sent(capsys)
    widgets = json.loads(resources()["Overview"]["Properties"]["DashboardBody"])["widgets"]
    charted = {m[1] for w in widgets for m in w["properties"]["metrics"] if m[0] == "tablewatch"}
    assert charted == values.keys() - {"Commits", "Retries"}
    assert 90 <= values.pop("DeliveryLag") < 150
    assert 0 < values.pop("RunTime") < 60
    counts = ("OpenIncidents", "QueryErrors", "TablesRead", "TablesSkipped")
    assert [values[name] for name in counts] == [3, 2, 1, 0]


def test_a_stack_without_the_dashboard_pays_for_none_of_them(
    functions, laptop, capsys, monkeypatch
):
    monkeypatch.setenv("TABLEWATCH_DASHBOARD", "DISABLED")
    play(functions, laptop)
    assert sent(capsys).keys() == {"Ticks", "Commits", "Retries"}
