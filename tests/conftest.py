import gc
import os
import sqlite3
from contextlib import suppress

import pytest

# Set before any cloud client is imported: they look for metadata servers and real credentials.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    NO_GCE_CHECK="true",
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    SAM_CLI_TELEMETRY="0",
    DO_NOT_TRACK="1",
)

gc.set_threshold(100_000)  # as the command line does, since searching for cycles seldom pays

pytest.register_assert_rewrite("tests.support")


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests last for the whole run


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """That only matters in a power cut, which no test has."""

    def connect(*arguments, connect=sqlite3.connect, **named):
        db = connect(*arguments, **named)
        with suppress(sqlite3.Error):  # a damaged or locked file is for its caller to find
            db.execute("PRAGMA synchronous = OFF")
        return db

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        patch.setattr(sqlite3, "connect", connect)
        yield


@pytest.fixture(scope="session")
def empty_lake(tmp_path_factory):
    """Copying a database is far quicker than making one."""
    from tests.support import Laptop

    laptop = Laptop(tmp_path_factory.mktemp("empty"))
    laptop.sql("CREATE SCHEMA bronze; CREATE SCHEMA silver")
    return laptop.lake.read_bytes()


@pytest.fixture
def laptop(tmp_path, monkeypatch, empty_lake):
    from tests.support import Laptop

    monkeypatch.chdir(tmp_path)
    laptop = Laptop(tmp_path)
    laptop.lake.write_bytes(empty_lake)
    return laptop
