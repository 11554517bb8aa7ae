import pytest

from tablewatch.store.local import LocalStore
from tablewatch.store.memory import MemoryStore
from tests.lambdas.account import mocked_account


@pytest.fixture(params=["local", "memory", "aws"])
def store(request, tmp_path):
    if request.param == "local":
        yield LocalStore(tmp_path / "state", patience=0)
    elif request.param == "memory":
        yield MemoryStore()
    else:
        with mocked_account() as account:
            yield account.store
