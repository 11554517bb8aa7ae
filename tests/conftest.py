import gc
import os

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
