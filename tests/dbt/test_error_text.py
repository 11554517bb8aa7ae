"""dbt's error text can quote rows, so it goes only where rows may."""

import json

import pytest

from tablewatch.dbt.error_classes import error_class
from tests.dbt.driver import ORDERS, UNIQUE, at, by_name
from tests.standins.dbt_cloud import ERROR, Step, build
from tests.standins.slack import Slack

VALUE = "a@example.com"
ERRORS = {
    "a value could not be converted to its type": [
        f"Conversion Error: Could not convert string '{VALUE}' to INT32",
        f'invalid input syntax for type integer: "{VALUE}"',
        f"100038 (22018): Numeric value '{VALUE}' is not recognized",
        f"Bad int64 value: {VALUE}",
        f"[CAST_INVALID_INPUT] The value '{VALUE}' of the type \"STRING\" cannot be cast",
        'invalid input syntax for type integer: "permission denied, column id does not exist"',
    ],
    "a key is not unique": [
        f'duplicate key value violates unique constraint "k"\n  DETAIL:  Key (mail)=({VALUE})',
        f'Constraint Error: Duplicate key "mail: {VALUE}" violates primary key constraint.',
    ],
    "a merge matched a row more than once": [
        f'100090 (42P18): Duplicate row detected during DML action\n  Row Values: ["{VALUE}"]',
        "UPDATE/MERGE must match at most one source row for each target row",
    ],
    "a required column is null": [
        f'null value in column "id" violates not-null constraint\n  Failing row contains ({VALUE})'
    ],
    "a value is too large for its type": [f"String '{VALUE}' is too long and would be truncated"],
    "a row breaks a constraint": [
        f"[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES] CHECK constraint c violated by row: {VALUE}"
    ],
    "a column does not exist (price)": [
        'Binder Error: Referenced column "price" not found in FROM clause!',
        "column o.price does not exist",
        "SQL compilation error: error line 2 at position 7\n  invalid identifier 'O.PRICE'",
        "Unrecognized name: price at [2:8]",
        "[UNRESOLVED_COLUMN.WITH_SUGGESTION] A column or function parameter with name `price` can",
    ],
    "a column does not exist": ['column "made_from_a_row" does not exist'],
    "a table does not exist, or may not be read (orders)": [
        'relation "sales.orders" does not exist',
        "Catalog Error: Table with name orders does not exist!",
        "SQL compilation error:\n  Object 'SHOP.SALES.ORDERS' does not exist or not authorized.",
        "Not found: Table my-shop:sales.orders was not found in location EU",
        "[TABLE_OR_VIEW_NOT_FOUND] The table or view `sales`.`orders` cannot be found.",
    ],
    "the warehouse reported an error": [f"raised by a trigger for {VALUE}", VALUE * 100_000],
}


@pytest.mark.parametrize(
    ("expected", "text"),
    [(expected, text) for expected, texts in ERRORS.items() for text in texts],
    ids=lambda text: text[:30],
)
def test_each_warehouses_errors_are_put_in_a_class(expected, text):
    said = f"Database Error in model revenue (models/revenue.sql)\n  {text}"
    assert error_class(said, "select price from orders") == expected


def failing(id=ORDERS, message=f"Could not convert string '{VALUE}' to INT32", **more):
    run = build({id: "error"}, finished=at(0), **more)
    run["run_results.json"]["results"][0]["message"] = message
    return run


@pytest.fixture
def slack(monkeypatch):
    with Slack() as slack:
        monkeypatch.setenv("TABLEWATCH_SECRET_TEAM", slack.webhook)
        yield slack


def to_slack(rows=False):
    return {"destinations": {"team": {"type": "slack", "rows": rows}}, "default": "team"}


def sent(slack):
    return json.dumps([request.json for request in slack.requests])


def report(dbt):
    dbt.laptop.run("report", minutes=30)
    return (dbt.laptop.folder / "report.html").read_text()


@pytest.mark.parametrize("rows", [False, True])
def test_only_the_terminal_and_destinations_with_rows_get_the_text(dbt, slack, rows):
    dbt.configure(settings=to_slack(rows))
    ran = dbt.ingest(failing(), "--send")
    assert VALUE in ran.messages[0]["text"]
    assert (VALUE in sent(slack)) == rows
    assert VALUE not in (page := report(dbt))
    assert all("could not be converted" in text for text in (sent(slack), page))


def test_the_status_message_of_a_dbt_cloud_run_is_error_text_too(dbt, cloud, slack):
    dbt.configure(cloud, settings=to_slack())
    step = Step("Invoke dbt with `dbt build`", status=ERROR)
    cloud.finish(at(1), step, status_message=f"Bad int64 value: {VALUE}")
    ran = dbt.collect(10, "--send")
    assert "could not be converted" in sent(slack)
    assert VALUE not in sent(slack) + json.dumps(ran.json["dbt_events"]) + report(dbt)


@pytest.mark.parametrize(
    ("id", "opted_in", "rows", "whole"),
    [
        (ORDERS, False, False, False),
        (ORDERS, True, False, False),
        (UNIQUE, False, False, False),
        (UNIQUE, True, False, True),
        (ORDERS, False, True, True),
    ],
)
def test_new_relic_gets_the_text_only_where_rows_may_go(dbt, new_relic, id, opted_in, rows, whole):
    dbt.configure(new_relic=new_relic)
    settings = json.loads((path := dbt.laptop.folder / "config/settings.yml").read_text())
    settings["destinations"]["observability"]["rows"] = rows
    path.write_text(json.dumps(settings))
    nodes = {id: {"meta": {"nr_config": {"alert_failed_test_rows": opted_in}}}}
    dbt.ingest(failing(id, nodes=nodes), "--send")
    assert (VALUE in json.dumps(new_relic.events)) == whole
    assert "convert" in new_relic.events[1]["error"]


def test_text_of_no_known_class_is_withheld_whole(dbt):
    ran = dbt.ingest(failing(message=f"KeyError: '{VALUE}'"))
    assert by_name(ran)["orders"]["error"] == "an error of no known class"
