import pytest

from tablewatch.store.base import Record
from tests.lambdas.rights import may_write, writing_as

HOLDERS = ("ChecksRole", "NotifierRole", "ReportRole", "RotationRole")
HOLDERS += ("ViewerPolicy", "OperatorPolicy", "IngestPolicy", "PushPolicy")


@pytest.mark.parametrize(
    ("kind", "writers"),
    [
        ("commit", {"ChecksRole", "IngestPolicy"}),
        ("config", {"ChecksRole", "PushPolicy"}),
        ("ack", {"ChecksRole", "NotifierRole", "OperatorPolicy"}),
        ("ledger", {"ChecksRole", "NotifierRole"}),
        ("monitors", {"ChecksRole", "OperatorPolicy"}),
        ("silence", {"ChecksRole", "OperatorPolicy"}),
    ],
)
def test_a_kind_of_record_is_written_only_by_those_it_belongs_to(kind, writers):
    assert {holder for holder in HOLDERS if may_write(holder, kind)} == writers


def test_a_write_that_aws_would_deny_fails_the_test_that_makes_it(account):
    with pytest.raises(AssertionError, match="commit"), writing_as("NotifierRole"):
        account.store.put("commit", "a", Record(b"", "v1"), None)


def test_the_report_function_writes_only_its_own_records(functions, account):
    functions.tick()
    assert functions.invoke("report", {}) == {"refreshed": True}
    assert b"bronze.orders" in account.store.read_blob("report/index.html")
