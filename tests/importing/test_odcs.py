"""A contract's rules give the verdicts that the standard describes."""

import json

import pytest

from tests.importing import shop
from tests.support import NOW

STATES = ("clean", "slightly faulty", "badly faulty", "empty")


def contract(*properties, version="v3.1.0", table=(), **more):
    orders = {"name": "Orders", "id": "o", "physicalName": "orders", "properties": list(properties)}
    keys = [{"name": "key", "id": "k", "physicalName": "id"}, {"name": "zip"}]
    schema = [orders | dict(table), {"name": "customers", "id": "c", "properties": keys}]
    return json.dumps({"kind": "DataContract", "apiVersion": version, "schema": schema} | more)


def options(name, kind, **given):
    return {"name": name, "logicalType": kind, "logicalTypeOptions": given}


def rule(name, **given):
    return {"name": name, "quality": [given]}


def on_table(**given):
    return contract({"name": "id"}, {"name": "zip"}, table={"quality": [given]})


def latency(**given):
    level = {"property": "latency", "element": "Orders.at"} | given
    return contract({"name": "at", "physicalName": "placed_at"}, slaProperties=[level])


# The verdict in each of STATES: pass, warning, critical or error.
CASES = [
    (contract({"name": "gone"}), "cccc"),
    (contract({"name": "amount", "logicalType": "integer"}), "cccc"),
    (contract({"name": "placed_at", "logicalType": "date"}), "cccc"),
    (contract({"name": "placed_at", "logicalType": "date"}, version="v3.0.2"), "pppp"),
    (contract({"name": "mail", "physicalName": "email", "required": True}), "pccp"),
    (contract({"name": "id", "unique": True}), "pccp"),
    (
        contract({"name": "id", "primaryKey": True}, {"name": "valid_from", "primaryKey": True}),
        "ppcp",
    ),
    (contract({"name": "code", "primaryKey": True}, {"name": "zip", "primaryKey": True}), "pccp"),
    (
        contract({"name": "country", "enum": [{"value": "BE"}, {"value": "NL"}]}, version="v3.2.0"),
        "ppcp",
    ),
    (contract(options("code", "string", minLength=3, maxLength=4)), "ppcp"),
    (contract(options("code", "string", pattern="^A")), "pccp"),
    (contract(options("Unit Count", "integer", minimum=0, exclusiveMaximum=9)), "ppcp"),
    (contract(options("Unit Count", "integer", minimum=-1, exclusiveMinimum=0)), "pcpp"),
    (
        contract(
            options("Unit Count", "integer", minimum=0, exclusiveMinimum=True), version="v3.0.0"
        ),
        "pcpp",
    ),
    (
        contract(
            options("Unit Count", "integer", minimum=0, exclusiveMinimum=False), version="v3.0.0"
        ),
        "pppp",
    ),
    (contract(options("valid_to", "integer", multipleOf=10)), "pcpp"),
    (contract(options("amount", "number", multipleOf=0.25)), "pppp"),
    (contract(options("amount", "number", multipleOf=0.5)), "cccp"),
    (contract(options("placed_on", "date", exclusiveMinimum="2026-03-07")), "pccp"),
    (contract(options("placed_at", "timestamp", maximum="2026-03-10")), "ccpp"),
    (
        contract(
            options(
                "placed_at",
                "timestamp",
                maximum="2026-03-10T10:50Z",
                defaultTimezone="Europe/Berlin",
            )
        ),
        "pppp",
    ),
    (contract(rule("email", metric="nullValues", mustBeLessThan=2)), "pccp"),
    (
        contract(rule("email", metric="nullValues", mustBeLessOrEqualTo=2, severity="warning")),
        "ppwp",
    ),
    (contract(rule("email", metric="nullValues", mustBeLessThan=20, unit="percent")), "pppp"),
    (contract(rule("email", metric="nullValues", mustBeBetween=[0, 40])), "cpcc"),
    (contract(rule("email", metric="nullValues", mustNotBeBetween=[0, 40])), "pcpp"),
    (
        contract(
            rule("email", metric="missingValues", mustBe=0, arguments={"missingValues": [None, ""]})
        ),
        "pccp",
    ),
    (
        contract(
            rule(
                "status", metric="missingValues", mustNotBe=2, arguments={"missingValues": ["N/A"]}
            )
        ),
        "pcpp",
    ),
    (
        contract(
            rule(
                "status",
                metric="invalidValues",
                mustBeLessThan=4,
                arguments={"validValues": ["new", "paid", "sent", "it's late"], "pattern": "."},
            )
        ),
        "ppcp",
    ),
    (
        contract(rule("country", rule="validValues", validValues=["BE", "NL"]), version="v3.0.2"),
        "ppcp",
    ),
    (contract(rule("id", metric="duplicateValues", mustBeLessThan=2)), "ppcp"),
    (
        contract(
            rule("id", rule="duplicateCount", mustBeLessThan=0.5, unit="percent"), version="v3.0.2"
        ),
        "pccp",
    ),
    (
        contract(
            rule(
                "amount",
                type="sql",
                query="SELECT MIN(${property}) >= 0 FROM {object}",
                mustBe=True,
            )
        ),
        "pcce",
    ),
    (
        contract(
            rule(
                "Unit Count",
                type="sql",
                query='SELECT COUNT(*) FROM {schema}.{table} WHERE "{column}" > 5',
                mustBe=0,
            )
        ),
        "ppcp",
    ),
    (on_table(metric="rowCount", mustBeGreaterThan=199, mustBeLessThan=203), "pccc"),
    (on_table(metric="rowCount", mustBeGreaterOrEqualTo=199, mustNotBe=200), "cppc"),
    (on_table(metric="duplicateValues", mustBe=0, arguments={"properties": ["id", "zip"]}), "ppcp"),
    (
        on_table(
            type="sql",
            query="SELECT COUNT(*) FROM customers WHERE '{object}' = 'orders'",
            mustBe=10,
        ),
        "pppp",
    ),
    (contract({"name": "customer_id", "relationships": [{"to": "customers.key"}]}), "pccp"),
    (
        contract({"name": "customer_id", "relationships": [{"to": "/schema/c/properties/k"}]}),
        "pccp",
    ),
    (
        contract(
            {"name": "customer_id"},
            {"name": "zip"},
            table={
                "relationships": [
                    {
                        "from": ["Orders.customer_id", "Orders.zip"],
                        "to": ["customers.key", "customers.zip"],
                    }
                ]
            },
        ),
        "pccp",
    ),
    (latency(value=4, unit="h"), "ppcc"),
    (latency(value="PT3H9M", property="freshness"), "pccc"),
]


@pytest.mark.slow
@pytest.mark.parametrize("state", STATES)
def test_each_rule_gives_the_standards_verdict(laptop, state):
    laptop.sql(shop.statements(state, NOW))
    for number, (text, _) in enumerate(CASES):
        laptop.write(f"config/contracts/{number}.json", text)
    ran, worst = laptop.run("check"), dict.fromkeys(range(len(CASES)), "p")
    for result in (result for result in ran.results if result["status"] != "PASSED"):
        grade = result["severity"] if result["status"] == "FAILED" else result["status"]
        worst[int(result["bundle_name"])] = grade[0].lower()
    assert worst == {n: verdicts[STATES.index(state)] for n, (_, verdicts) in enumerate(CASES)}


def test_a_nested_property_is_required_only_where_its_object_is(laptop):
    rows = "({'city': 'Gent'}), (NULL), ({'city': NULL})"
    laptop.sql(f"CREATE TABLE orders AS FROM (VALUES {rows}) AS v (address)")
    laptop.sql("CREATE TABLE customers (id INT, zip TEXT)")
    city = {"name": "city", "logicalType": "string", "required": True}
    ran = laptop.check(contract({"name": "address", "logicalType": "object", "properties": [city]}))
    assert [
        (r["check_type"], r["metric_value"]) for r in ran.results if r["status"] != "PASSED"
    ] == [("not_null", 1)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (contract(rule("a", type="text", description="Looks right")), "nothing to run"),
        (contract(rule("a", type="custom", engine="soda", implementation="x")), "for soda to run"),
        (contract(rule("a", metric="nullValues")), "no operator"),
        (contract(rule("a", metric="nulValues", mustBe=0)), "no metric `nulValues`"),
        (contract(rule("a", metric="nullValues", mustBe=0, unit="kg")), "counted in kg"),
        (contract(rule("a", type="sql", query="SELECT ${LIMIT}", mustBe=0)), "has no value"),
        (contract(rule("a", type="sql", query="DROP TABLE t", mustBe=0)), "read-only"),
        (contract(rule("a b", metric="duplicateValues", mustBe=1)), "give --engine"),
        (contract(options("a", "array", maxItems=3)), "the items of a value"),
        (contract(options("a", "string", maxLenght=3)), "no such option"),
        (contract(options("a", "date", minimum="31/12/2020")), "neither a number nor an ISO date"),
        (
            contract({"name": "a", "relationships": [{"to": "b.yaml#/schema/c"}]}),
            "another contract",
        ),
        (contract({"name": "a", "pattern": "^x"}), "under a property's `logicalTypeOptions`"),
        (contract({"name": "a", "isUnique": True}), "did you mean `unique`"),
        (contract({"name": "a"}, table={"primaryKey": ["a"]}), "it belongs on a property"),
        (contract(quality=[{"metric": "rowCount", "mustBe": 1}]), "belongs on an object"),
        (
            on_table(metric="rowCount", mustBeLessThan=9, mustBeGreaterThanOrEqualTo=5),
            "did you mean `mustBeGreaterOrEqualTo`",
        ),
        (
            contract(rule("a", metric="missingValues", mustBe=0, arguments={"values": [""]})),
            "no argument `values`",
        ),
        (latency(value=1, unit="M"), "months or minutes"),
        (latency(value=1.5, unit="M"), "months or minutes"),
        (latency(value=1, unit="mo"), "not a unit of time"),
        (latency(value="P1M"), "not a length of time"),
        (latency(value=1, element=None), "no `element`"),
        (latency(value=3, property="retention"), "a least or a greatest age"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_rule_that_cannot_be_translated_is_left_out_alone(imported, text, reason):
    ran = imported(text)
    assert (ran.status, [reason in given for given in ran.reasons]) == (0, [True]), ran.reasons


def test_the_key_that_names_a_json_schema_is_no_misspelt_rule(imported):
    assert imported(contract({"name": "a"}, **{"$schema": "odcs.json"})).reasons == []


def test_the_server_says_where_the_tables_are_and_whose_types_they_have(imported):
    servers = [
        {"server": "live", "type": "snowflake", "database": "DB", "schema": "${SCHEMA:-SALES}"},
        {"server": "copy", "type": "duckdb", "database": "copy.duckdb", "schema": "main"},
        {"server": "stream", "type": "kafka"},
    ]
    text = contract(
        {"name": "a", "logicalType": "string", "physicalType": "VARCHAR(2)"}, servers=servers
    )
    assert "the tables may be on any of live, copy, stream" in imported(text).stderr
    live, copy = (imported(text, "--server", name) for name in ("live", "copy"))
    assert (live.heading["catalog"], "catalog" in copy.heading) == ("DB", False)
    assert live.checks["SALES.orders"][0]["schema"]["columns"] == {"a": "VARCHAR(2)"}
    assert copy.checks["main.orders"][0]["schema"]["columns"] == {"a": ["text", "other"]}
