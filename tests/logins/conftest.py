import os
from urllib.parse import urlsplit

import pytest
from requests.adapters import HTTPAdapter

from tablewatch.warehouses import retries


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, so that no test finds the developer's own logins."""
    for name in list(os.environ):
        if name.startswith(("DATABRICKS_", "ARM_", "GOOGLE_", "CLOUDSDK_", "SNOWFLAKE_DEFAULT")):
            monkeypatch.delenv(name)
    for name in ("HOME", "SNOWFLAKE_HOME", "SF_TEMPORARY_CREDENTIAL_CACHE_DIR", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retries, "PAUSES", (0.01,))
    return tmp_path


@pytest.fixture
def hosts(monkeypatch):
    """Maps a vendor's fixed host to a stand-in's address. Any other host fails the test."""
    mapped, send = {}, HTTPAdapter.send

    def redirected(adapter, request, **options):
        url = urlsplit(request.url)
        if url.hostname != "127.0.0.1":
            request.url = mapped.get(url.hostname) or pytest.fail(f"{url.hostname} was called")
            request.url += url.path
        return send(adapter, request, **options)

    monkeypatch.setattr(HTTPAdapter, "send", redirected)
    return mapped
