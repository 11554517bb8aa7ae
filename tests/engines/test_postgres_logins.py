"""Amazon RDS's logins, and rotation with two users, on the real server."""

import json
import secrets
from contextlib import suppress
from itertools import count

import psycopg
import pytest

from tablewatch import aws
from tablewatch.credentials import Credential
from tablewatch.credentials.aws import SecretsManager
from tablewatch.model.errors import Failure
from tests.engines.standins.engine import only
from tests.engines.standins.rds import rds
from tests.engines.test_rotation import SUITE, Function
from tests.logins.support import diagnosis
from tests.rotation.test_doctor import examined
from tests.rotation.vault import ADMINISTRATOR, SECRET, STEPS, Killed, Vault, secrets_manager

pytestmark = only("postgres")


@pytest.fixture
def iam(engine, site):
    aws.forget_clients()
    engine.sql("CREATE ROLE by_iam LOGIN")
    site.monkeypatch.delenv("TABLEWATCH_SECRET_LAKE")
    with rds(engine) as server:
        site.connect(port=server.port, login="rds_iam", user="by_iam")
        yield server
    engine.sql("DROP ROLE by_iam")


def test_iam_authentication_needs_no_secret_and_works_in_a_function(iam, site):
    site.monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "stack-checks")
    with site.open() as warehouse:
        assert warehouse.query("SELECT current_user") == [("by_iam",)]


def test_doctor_explains_a_refused_iam_token_without_showing_it(iam):
    iam.allowed.clear()
    found = diagnosis()
    assert found["summary"] == "connection `lake` refused the IAM token for its `user`"
    assert "RdsIamUsers" in found["fix"]
    assert iam.tokens[0][-64:] not in str(found)


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("shop.c1a2.eu-west-1.rds.amazonaws.com", "eu-west-1"),
        ("shop.proxy-c1a2.us-gov-west-1.rds.amazonaws.com", "us-gov-west-1"),
        ("shop.c1a2.rds.cn-north-1.amazonaws.com.cn", "cn-north-1"),
    ],
)
def test_a_token_is_signed_for_the_databases_own_region(site, host, region):
    site.connect(host=host, login="rds_iam", user="by_iam")
    _, token = site.open()._user_and_password(Credential("lake", ""))
    assert f"%2F{region}%2Frds-db%2F" in token


def test_a_secret_that_rds_manages_is_read_again_when_rds_rotates_it(engine, site):
    def value():
        return json.dumps({"username": "tablewatch", "password": engine.secret["password"]})

    with secrets_manager() as client:
        arn = client.create_secret(Name="rds!db-0a1b", SecretString=value())["ARN"]
        site.connect(secret=arn)
        cache = SecretsManager()
        for _ in range(2):
            with site.open(cache) as warehouse:
                assert warehouse.query("SELECT 1") == [(1,)]
            engine.rotate()
            client.put_secret_value(SecretId=arn, SecretString=value())


class Users:
    """The set-up in the manual, in the form that `Vault` takes."""

    def __init__(self, engine):
        self.engine, self.connection = engine, engine.connection
        self.administrator = {"username": "keeper", "password": secrets.token_hex()}
        engine.sql(
            f"CREATE ROLE keeper LOGIN CREATEROLE PASSWORD '{self.administrator['password']}'"
        )
        engine.sql("ALTER ROLE keeper SET log_statement = 'all'")
        engine.sql("CREATE ROLE tablewatch_clone LOGIN IN ROLE tablewatch")
        engine.sql("ALTER ROLE tablewatch_clone SET role = tablewatch")
        engine.sql("GRANT tablewatch, tablewatch_clone TO keeper WITH ADMIN OPTION")

    def issue(self):
        return {"username": "tablewatch", "password": self.engine.secret["password"]}

    def slot_of(self, secret):
        address = f"host=127.0.0.1 port={self.engine.port} dbname=lake"
        with suppress(psycopg.OperationalError):
            psycopg.connect(address, user=secret["username"], password=secret["password"]).close()
            return secret["username"]


@pytest.fixture
def vault(engine, tmp_path):
    engine.create("silver.orders", {"id": "int"}, [(1,), (2,)])
    with secrets_manager() as client:
        vault = Vault(client, Users(engine), tmp_path)
        (vault.config / "suites").mkdir()
        (vault.config / "suites/orders.yml").write_text(SUITE)
        yield vault
    engine.sql("DROP ROLE IF EXISTS keeper, tablewatch_clone")
    engine.rotate()


def test_the_users_take_turns_and_the_password_before_last_stops_working(vault, engine):
    values = [vault.first, vault.rotate()]
    assert [vault.works(value) for value in values] == [True, True]
    values += [vault.rotate(), vault.rotate()]
    assert [value["username"] for value in values] == ["tablewatch", "tablewatch_clone"] * 2
    assert [vault.works(value) for value in values] == [False, False, True, True]
    log = engine.log.read_text()
    assert "PASSWORD 'SCRAM-SHA-256$" in log
    assert not any(value["password"] in log for value in values)
    assert max(vault.slept) > 170  # no function still holds the password that is overwritten


def test_what_the_clone_creates_belongs_to_the_original(vault, engine, site):
    site.set_secret(vault.rotate())
    with site.open() as warehouse:
        warehouse.write("CREATE TABLE silver.made (id int)")
    assert engine.sql("SELECT tableowner FROM pg_tables WHERE tablename = 'made'") == [
        ("tablewatch",)
    ]


def test_a_rotation_that_dies_anywhere_fails_no_run(vault):
    warm = Function(vault)
    for moment in count():
        token = vault.begin()
        with vault.killing(moment), suppress(Killed):
            vault.run(token)
            break
        assert vault.works(vault.value())
        vault.run(token)
        warm.run()
    assert moment >= 8


def test_a_secret_that_says_user_keeps_its_fields(vault):
    vault.put({"user": "tablewatch", "password": vault.first["password"], "note": "kept"})
    assert vault.rotate() | {"password": ""} == {
        "user": "tablewatch_clone",
        "password": "",
        "note": "kept",
    }


def test_a_connection_to_a_replica_is_told_to_name_the_primary(vault, engine):
    with engine.replica() as port:
        replica = engine.connection | {"port": port}
        vault.settings.write_text(json.dumps({"connections": {"lake": replica}}))
        assert "`primary_host`" in examined(vault)[SECRET]["summary"]
        primary = {"primary_host": "127.0.0.1", "primary_port": engine.port}
        vault.put(vault.keyring.administrator | primary, ADMINISTRATOR)
        vault.run(vault.begin(), "createSecret", "setSecret")
        assert vault.works(vault.value("AWSPENDING"))


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("DROP ROLE tablewatch_clone", 'CREATE ROLE "tablewatch_clone" LOGIN'),
        ("ALTER ROLE tablewatch_clone RESET role", 'SET role = "tablewatch"'),
        ("REVOKE tablewatch FROM tablewatch_clone", 'IN ROLE "tablewatch"'),
        ("ALTER ROLE keeper NOCREATEROLE", "needs CREATEROLE"),
    ],
)
def test_a_wrong_set_up_is_explained_and_changes_nothing(vault, engine, mistake, said):
    assert examined(vault)[SECRET]["status"] == "PASSED"
    engine.sql(mistake)
    assert said in examined(vault)[SECRET]["summary"]
    with pytest.raises(Failure, match=said):
        vault.run(vault.begin(), *STEPS)
    assert (vault.value(), vault.works(vault.first)) == (vault.first, True)


def test_doctor_leaves_alone_a_secret_that_something_else_rotates(vault, engine, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "stack-rotation")
    for function, status in {"stack-rotation": "PASSED", "theirs": "SKIPPED"}.items():
        vault._stored.rotation_lambda_arn = f"arn:aws:lambda:us-east-1:1:function:{function}"
        assert examined(vault)[SECRET]["status"] == status
    managed = engine.connection | {"secret": "rds!db-0a1b"}
    vault.settings.write_text(json.dumps({"connections": {"lake": managed}}))
    assert examined(vault)["rds!db-0a1b"]["summary"] == "is done by Amazon RDS"
