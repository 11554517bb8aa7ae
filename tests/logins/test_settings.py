"""Logins that are refused before any warehouse is called."""

import pytest

from tablewatch.model.errors import BadInput
from tablewatch.repository.layers import driver_extras
from tests.logins.support import connect, diagnosis
from tests.support import tablewatch

SNOWFLAKE = {"type": "snowflake", "account": "example-test", "host": "http://127.0.0.1:1"}
DATABRICKS = {"type": "databricks", "host": "http://127.0.0.1:1", "warehouse_id": "abc123"}
POSTGRES = {"type": "postgres", "host": "127.0.0.1", "database": "shop"}


@pytest.mark.parametrize(
    "options",
    [
        SNOWFLAKE | {"login": "browser", "user": "me"},
        SNOWFLAKE | {"login": "profile"},
        DATABRICKS | {"login": "profile"},
        {"type": "bigquery", "login": "application_default"},
    ],
)
def test_a_laptops_login_is_refused_by_the_build_and_by_a_function(options, home, monkeypatch):
    connect(**options)
    said = f"`login: {options['login']}`, which works on a laptop but not in a deployed function"
    with pytest.raises(BadInput, match=f"settings.yml:1.*{said}"):
        driver_extras(home / "config", "prod")
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "stack-checks")
    assert said in diagnosis()["summary"]


@pytest.mark.parametrize(("login", "extras"), [("secret", set()), ("entra", {"databricks"})])
def test_databricks_sdk_is_deployed_only_for_entra(home, login, extras):
    connect(**DATABRICKS, login=login)
    assert driver_extras(home / "config", "prod") == extras


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"type": "snowflake"}, "needs `account`"),
        (SNOWFLAKE | {"login": "browsr"}, "did you mean `browser`"),
        (SNOWFLAKE | {"login": "browser"}, "needs `user`"),
        (SNOWFLAKE | {"profile": "dev"}, "`profile` is only for `login: profile`"),
        (DATABRICKS | {"profile": "dev"}, "`profile` is only for `login: profile`"),
        (POSTGRES | {"user": "me"}, "`user` is only for `login: rds_iam`"),
        (POSTGRES | {"login": "rds_iam"}, "needs `user`"),
        (POSTGRES | {"login": "rds_iam", "user": "me", "sslmode": "disable"}, "needs TLS"),
    ],
)
def test_options_that_do_not_fit_the_login_are_refused(options, said):
    connect(**options)
    ran = tablewatch("validate")
    assert (ran.status, said in ran.stderr) == (2, True), ran.stderr
