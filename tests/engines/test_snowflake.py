"""What is particular to Snowflake: key pairs, upper case and three kinds of timestamp."""

import json
import re
from pathlib import Path

import pytest

from tablewatch.model.errors import Failure, Unauthorized
from tablewatch.warehouses.dialects.snowflake import SnowflakeDialect
from tests.engines.standins.engine import only
from tests.engines.standins.service import pem
from tests.support import NOW

pytestmark = only("snowflake")


def test_an_encrypted_key_logs_in_with_the_role_and_warehouse(engine, site):
    key = pem(engine.service.key, "open sesame").replace("\n", "\\n")  # as a console saves it
    site.set_secret({"user": "tablewatch", "private_key": key, "passphrase": "open sesame"})
    site.connect(role="monitor_{env}")
    with site.open() as warehouse:
        warehouse.log_in()
    login = engine.service.last_login
    assert (login["roleName"], login["warehouse"]) == ("monitor_dev", "checks")


@pytest.mark.parametrize(
    "fault", [{"passphrase": "hunter2"}, {"passphrase": None}, {"private_key": "hunter2"}]
)
def test_a_key_that_cannot_be_read_is_named_and_not_shown(engine, site, fault):
    site.set_secret({"user": "u", "private_key": pem(engine.service.key, "right")} | fault)
    with site.open() as warehouse, pytest.raises(Failure, match="`private_key`") as caught:
        warehouse.log_in()
    assert "hunter2" not in caught.value.cause + caught.value.detail


def test_lower_case_names_reach_the_upper_case_table_with_any_timestamp(engine, site):
    """fakesnow ignores the case of quoted names, so the statement itself is looked at."""
    kinds = {"a": "TIMESTAMP_NTZ", "b": "TIMESTAMP_LTZ", "c": "TIMESTAMP_TZ"}
    engine.create("silver.orders", kinds, [(NOW.replace(tzinfo=None), NOW, NOW)])
    checks = [{"freshness": {"column": name, "max_minutes": 9}} for name in kinds]
    tables = {"silver.orders": {"time_column": None, "checks": checks}}
    ran = site.check(json.dumps({"catalog": "lake", "tables": tables}), minutes=5)
    assert [result["metric_value"] for result in ran.results] == [5, 5, 5]
    assert re.search('"A" < .*FROM "LAKE"."SILVER"."ORDERS"', engine.statements[-1], re.S)


def test_a_missing_database_is_named(warehouse):
    with pytest.raises(Failure, match="database `pond` does not exist"):
        warehouse.describe("pond", "silver")


@pytest.mark.parametrize("code", ["390144", "394300", "394304"])
def test_each_refusal_of_a_key_has_the_secret_read_again(engine, site, code):
    engine.service.login_refusal, asked = (code, "JWT token is invalid."), []

    def fetch(name, fresh):
        asked.append(fresh)
        return json.dumps(engine.secret)

    with site.open(fetch) as warehouse, pytest.raises(Unauthorized):
        warehouse.log_in()
    assert asked == [False, True]


def test_a_network_policy_is_named(engine, warehouse):
    said = "Incoming request with IP/Token 203.0.113.7 is not allowed to access Snowflake."
    engine.service.login_refusal = "390422", said
    with pytest.raises(Failure, match="network policy") as caught:
        warehouse.log_in()
    assert "203.0.113.7" in caught.value.detail


def test_an_accounts_own_collation_and_date_formats_change_no_verdict(engine, site):
    columns = {"day": "date", "at": "timestamp", "code": "text"}
    engine.create("silver.orders", columns, [(NOW.date(), NOW.replace(tzinfo=None), "ab")])
    engine.service.collated = True
    engine.service.account_parameters = {
        "DATE_INPUT_FORMAT": "DD/MM/YYYY",
        "TIMESTAMP_INPUT_FORMAT": "DD/MM/YYYY HH24:MI",
    }
    checks = [{"pattern": {"column": "code", "regex": "^a"}}, {"row_count": {"by": "day"}}]
    checks += [{"freshness": {"column": "day", "max_minutes": 9}}]
    tables = {"silver.orders": {"time_column": "at", "checks": checks}}
    ran = site.check(json.dumps({"catalog": "lake", "tables": tables}))
    assert [result["status"] for result in ran.results] == ["PASSED"] * 3
    assert not [sql for sql in engine.statements if 'CAST("DAY" AS VARCHAR)' in sql]


@pytest.mark.parametrize(
    ("native", "text"),
    [
        ("TIME", "TO_CHAR(\"C\", 'HH24:MI:SS.FF9')"),
        ("GEOGRAPHY", 'ST_ASEWKT("C")'),
        ("GEOMETRY", 'ST_ASEWKT("C")'),
        ("VECTOR", 'TO_JSON(CAST("C" AS ARRAY))'),
    ],
)
def test_types_that_a_cast_would_cut_or_refuse_are_read_by_their_own_functions(
    engine, native, text
):
    """fakesnow lacks these, so the SQL itself is looked at."""
    dialect = SnowflakeDialect()
    column = dialect.column("C", native)
    assert dialect.text(column) == text
    assert f"HASH({text})" in dialect.hash([column])
    assert dialect.key(column) == text


def test_the_documented_grants_take_no_access_away_and_cover_each_kind_of_table(engine):
    """A future grant on a schema switches off the database's there, for every role."""
    page = (Path(__file__).parents[2] / "docs/warehouses.md").read_text()
    grants = page.partition("## Snowflake")[2].partition("```sql")[2].partition("```")[0]
    assert not re.search("FUTURE .* IN SCHEMA", grants)
    for kind in ("TABLES", "VIEWS", "DYNAMIC TABLES", "ICEBERG TABLES", "EXTERNAL TABLES"):
        assert f"ON ALL {kind} IN" in grants
        assert f"ON FUTURE {kind} IN DATABASE" in grants
