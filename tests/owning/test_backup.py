"""`backup` and `restore`, on a laptop and with a stack's store in moto."""

import os
import zipfile
from itertools import count

import pytest
from msgspec.structs import replace

from tablewatch import aws
from tablewatch.backup import archive, saving
from tablewatch.model.errors import Failure
from tablewatch.stack import Stack
from tablewatch.store.aws import AwsStore
from tablewatch.store.local import LocalStore
from tests.lambdas.account import mocked_account
from tests.standins.server import Reply
from tests.support import tablewatch

ELSEWHERE = ("--state", "elsewhere")


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(saving, "sleep", lambda seconds: None)


def promote(team, role):
    team.laptop.sql(f"UPDATE silver.staff SET role = '{role}'")


def contents(store):
    folders = ("state/", "spilled/", "results/", "runs/")
    blobs = {key: store.read_blob(key) for f in folders for key in store.list_blobs(f)}
    return store.scan_all(), blobs


def local(team, name=".tablewatch"):
    return LocalStore(team.laptop.folder / name / "dev")


@pytest.fixture
def stack(monkeypatch):
    """A paused one. Gives its store."""
    with mocked_account() as account:
        store = account.store
        outputs = {"Environment": "dev", "Table": store.table, "Bucket": store.bucket}
        paused = [{"ParameterKey": "Schedules", "ParameterValue": "DISABLED"}]
        monkeypatch.setattr(Stack, "_outputs", outputs | {"ConfigLayer": "arn"})
        monkeypatch.setattr(Stack, "_description", {"Parameters": paused})
        yield store


def test_the_state_goes_to_a_stack_and_back_and_carries_on(team, stack, monkeypatch):
    monkeypatch.setattr("tablewatch.store.documents._MAX_INLINE_BYTES", 300)
    team.send()
    team.run("silence", "add", "--unit", "other", "--for", "1h", "--reason", "Backfill")
    promote(team, "chef")
    team.hook.next(Reply(503))
    team.run("watch", "--send")
    team.heard()
    for step in (
        ("backup", "a.zip"),
        ("restore", "a.zip", "--stack", "dev"),
        ("backup", "b.zip", "--stack", "dev"),
        ("restore", "b.zip", *ELSEWHERE),
    ):
        assert tablewatch(*step).status == 0
    assert contents(local(team, "elsewhere")) == contents(local(team))
    assert stack.list_blobs("spilled/")
    assert os.stat("b.zip").st_mode & 0o077 == 0  # noqa: PTH116
    promote(team, "owner")
    team.laptop.sql("UPDATE silver.orders SET amount = 1")
    changes = [("change", "staff", role) for role in ("chef", "owner")]
    assert (team.send(*ELSEWHERE), team.pager.open) == ([("resolved", "lake"), *changes], {})


@pytest.mark.slow
@pytest.mark.parametrize("interrupted", [2, 3, 4, 6])
def test_a_run_in_the_middle_of_it_leaves_it_consistent(team, monkeypatch, interrupted):
    """The run commits, delivers and deletes the old snapshot, half-way through one read."""
    team.send()
    promote(team, "chef")
    reads, scan_all, read_blob = count(1), LocalStore.scan_all, LocalStore.read_blob

    def maybe_run():
        if next(reads) == interrupted:
            assert team.send() == [("change", "staff", "chef")]

    def torn_scan(store):
        commits = {key: record for key, record in scan_all(store).items() if key[0] == "commit"}
        maybe_run()
        return scan_all(store) | commits

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "scan_all", torn_scan)
        patch.setattr(LocalStore, "read_blob", lambda *a: (maybe_run(), read_blob(*a))[1])
        patch.setattr("tablewatch.backup.contents._AT_ONCE", 1)
        saved = saving.save(local(team), "dev", team.laptop.folder / "a.zip", True, lambda *_: None)
    assert (saved.missing, next(reads) > interrupted) == ([], True)
    assert tablewatch("restore", "a.zip", *ELSEWHERE).status == 0
    assert team.run("repair", *ELSEWHERE).json["repaired"] == {}
    promote(team, "owner")
    assert team.send(*ELSEWHERE) == [("change", "staff", "owner")]


def test_it_waits_for_a_message_that_is_being_sent(team, stack, monkeypatch):
    team.send()
    tablewatch("backup", "a.zip")
    tablewatch("restore", "a.zip", "--stack", "dev")
    sending = stack.lease(next(iter(stack.scan("ledger"))), 60)
    sending.__enter__()
    assert "still at work" in tablewatch("restore", "a.zip", "--stack", "dev").stderr
    monkeypatch.setattr(saving, "sleep", lambda seconds: sending.__exit__(None, None, None))
    assert tablewatch("backup", "b.zip", "--stack", "dev").status == 0
    assert stack.scan("lease") == {}


def test_going_back_in_time_needs_replace_and_keeps_the_older_history(team):
    team.send()
    tablewatch("backup", "a.zip", "--no-history")
    before = contents(local(team))
    promote(team, "chef")
    team.send()
    later = contents(local(team))
    assert ("--replace" in tablewatch("restore", "a.zip").stderr, contents(local(team))) == (
        True,
        later,
    )
    assert tablewatch("restore", "a.zip", "--replace").status == 0
    assert contents(local(team)) == before
    assert team.send() == [("change", "staff", "chef")]


def test_a_restore_that_is_cut_short_can_be_repeated(team, monkeypatch):
    team.send()
    tablewatch("backup", "a.zip")
    put, puts = LocalStore.put, count()

    def failing(*arguments):
        if next(puts) == 5:
            raise Failure("the disk is full")
        put(*arguments)

    monkeypatch.setattr(LocalStore, "put", failing)
    assert [tablewatch("restore", "a.zip", *ELSEWHERE).status for _ in range(2)] == [3, 0]
    assert contents(local(team, "elsewhere")) == contents(local(team))


def test_it_returns_to_its_own_environment_unless_told_otherwise(team):
    team.run("check", "--env", "prod")
    tablewatch("backup", "a.zip", "--env", "prod")
    assert "--env prod" in tablewatch("restore", "a.zip", *ELSEWHERE).stdout
    assert "is of prod" in tablewatch("restore", "a.zip", "--env", "dev").stderr
    assert team.incidents() == team.incidents("--env", "prod", *ELSEWHERE) != {}


def test_a_damaged_file_is_refused_before_anything_changes(team):
    team.run("check")
    tablewatch("backup", "a.zip")
    folder, before = team.laptop.folder, contents(local(team))
    whole = (folder / "a.zip").read_bytes()
    with archive.opened(folder / "a.zip") as (_, manifest), zipfile.ZipFile("out.zip", "w") as out:
        out.writestr(key := "state/../../outside", b"")
        archive.write_manifest(out, replace(manifest, blobs=[key]))
    flipped = whole[:150] + bytes([whole[150] ^ 1]) + whole[151:]
    for data in (b"", whole[:-40], flipped, (folder / "out.zip").read_bytes()):
        (folder / "b.zip").write_bytes(data)
        ran = tablewatch("restore", "b.zip", "--replace")
        assert (ran.status, "is cut short or damaged" in ran.stderr) == (2, True)
    assert contents(local(team)) == before


def test_a_backup_overwrites_only_a_backup_and_never_with_nothing(team):
    team.run("check")
    assert tablewatch("backup", "config/settings.yml").status == 2
    assert [tablewatch("backup", "a.zip").status for _ in range(2)] == [0, 0]
    assert "nothing to back up" in tablewatch("backup", "a.zip", "--env", "prod").stderr
    assert tablewatch("restore", "a.zip", *ELSEWHERE, "--json").json["units"] == 1
    assert not list(team.laptop.folder.glob(".a.zip*"))


def test_a_damaged_store_is_backed_up_as_it_is_with_an_error(team):
    team.send()
    store = local(team)
    (lost,) = (key for key in store.list_blobs("state/") if key.endswith("-index"))
    store.delete_blobs([lost])
    ran = tablewatch("backup", "a.zip")
    assert (ran.status, lost in ran.stderr) == (3, True)
    assert tablewatch("restore", "a.zip", *ELSEWHERE, "--json").json["units"] == 2


def test_a_past_copy_of_the_table_is_backed_up_with_the_files_deleted_since(team, stack):
    versioning = {"Bucket": stack.bucket, "VersioningConfiguration": {"Status": "Enabled"}}
    aws.client("s3").put_bucket_versioning(**versioning)
    team.send()
    tablewatch("backup", "a.zip")
    tablewatch("restore", "a.zip", "--stack", "dev")
    tables = {"SourceTableName": stack.table, "TargetTableName": "past"}
    aws.client("dynamodb").restore_table_to_point_in_time(**tables, UseLatestRestorableTime=True)
    stack.delete_blobs(stack.list_blobs("state/"))
    assert AwsStore("past", stack.bucket).scan_all()
    assert tablewatch("backup", "b.zip", "--stack", "dev", "--from-table", "past").status == 0
    tablewatch("restore", "b.zip", *ELSEWHERE)
    assert contents(local(team, "elsewhere")) == contents(local(team))
