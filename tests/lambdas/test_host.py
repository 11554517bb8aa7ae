import os
import subprocess
import sys

import pytest

from tablewatch.lambdas.host import host
from tablewatch.model.errors import BadInput

TRUSTED = ("AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


@pytest.fixture
def config(tmp_path, monkeypatch):
    """As its layer lays it out."""
    (config := tmp_path / "tablewatch_config").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    variables = {"TABLEWATCH_ENVIRONMENT": "dev", "TABLEWATCH_TABLE": "t", "TABLEWATCH_BUCKET": "b"}
    variables["TABLEWATCH_CONFIG_LAYER"] = "arn"
    monkeypatch.setattr(os, "environ", variables)
    yield config
    host.cache_clear()
    del sys.modules["tablewatch_config"]


def test_an_empty_ca_bundle_changes_nothing(config):
    os.environ["TABLEWATCH_CA_BUNDLE"] = ""
    assert host().config == config
    assert not set(TRUSTED) & set(os.environ)


def test_a_ca_bundle_is_trusted_by_every_client_and_must_be_there(config):
    os.environ["TABLEWATCH_CA_BUNDLE"] = "ca.pem"
    with pytest.raises(BadInput, match="is not in the config folder"):
        host()
    (config / "ca.pem").touch()
    host()
    assert {os.environ[name] for name in TRUSTED} == {str(config / "ca.pem")}


def test_the_notifier_loads_nothing_that_only_monitors_need():
    listing = "import sys, tablewatch.lambdas.notifier; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert {"tablewatch.warehouses", "tablewatch.stack"}.isdisjoint(loaded)
