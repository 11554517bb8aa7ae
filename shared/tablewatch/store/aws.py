"""The store in a stack: DynamoDB for records, S3 for blobs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tablewatch.aws import AwsFailure, client, explained
from tablewatch.store.base import Conflict, Missing, Record, Store
from tablewatch.store.formats import DamagedState

_DELETES_PER_CALL = 1000
_NOT_AS_EXPECTED = "ConditionalCheckFailedException"


@dataclass(frozen=True)
class AwsStore(Store):
    """A record's kind is its partition key, so that a role can be held to some kinds."""

    table: str
    bucket: str

    def get(self, kind: str, name: str) -> Record | None:
        with explained(f"read a record of kind {kind}"):
            reply = client("dynamodb").get_item(
                TableName=self.table, Key=_key(kind, name), ConsistentRead=True
            )
        return _record(reply["Item"]) if "Item" in reply else None

    def scan(self, kind: str, prefix: str = "") -> dict[str, Record]:
        condition, values = "pk = :kind", {":kind": {"S": kind}}
        if prefix:
            condition += " AND begins_with(sk, :prefix)"
            values[":prefix"] = {"S": prefix}
        with explained(f"read the {kind} records"):
            query = client("dynamodb").get_paginator("query")
            pages = query.paginate(
                TableName=self.table,
                KeyConditionExpression=condition,
                ExpressionAttributeValues=values,
                ConsistentRead=True,
            )
            return {item["sk"]["S"]: _record(item) for page in pages for item in page["Items"]}

    def scan_all(self) -> dict[tuple[str, str], Record]:
        with explained("read all records"):
            scan = client("dynamodb").get_paginator("scan")
            pages = scan.paginate(TableName=self.table, ConsistentRead=True)
            items = (item for page in pages for item in page["Items"])
            return {(item["pk"]["S"], item["sk"]["S"]): _record(item) for item in items}

    def put(self, kind: str, name: str, record: Record, replaces: str | None) -> None:
        expected, values = "attribute_not_exists(pk)", {":own": {"S": record.version}}
        if replaces is not None:
            expected, values[":old"] = "revision = :old", {"S": replaces}
        content = {"payload": {"B": record.value}, "revision": {"S": record.version}}
        try:
            with explained(f"write a record of kind {kind}"):
                client("dynamodb").put_item(
                    TableName=self.table,
                    Item=_key(kind, name) | content,
                    ConditionExpression=f"{expected} OR revision = :own",
                    ExpressionAttributeValues=values,
                )
        except AwsFailure as failure:
            if failure.code == _NOT_AS_EXPECTED:
                raise Conflict(f"another run changed {kind} {name}") from None
            raise

    def delete(self, kind: str, name: str, version: str) -> None:
        table = client("dynamodb")
        with (
            explained(f"delete a record of kind {kind}"),
            suppress(table.exceptions.ConditionalCheckFailedException),
        ):
            table.delete_item(
                TableName=self.table,
                Key=_key(kind, name),
                ConditionExpression="revision = :old",
                ExpressionAttributeValues={":old": {"S": version}},
            )

    def write_blob(self, key: str, data: bytes) -> None:
        with explained(f"write to {_top(key)}"):
            client("s3").put_object(Bucket=self.bucket, Key=key, Body=data)

    def read_blob(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        # HTTP cannot spell an empty range, so one byte is asked for and dropped.
        last = "" if end is None else max(end - 1, start)
        part = {"Range": f"bytes={start}-{last}"} if start or end is not None else {}
        try:
            with explained(f"read from {_top(key)}"):
                body = client("s3").get_object(Bucket=self.bucket, Key=key, **part)["Body"]
                data: bytes = body.read()
        except AwsFailure as failure:
            if failure.code == "NoSuchKey":
                raise Missing(DamagedState(self.location(key)).cause) from None
            if failure.code == "InvalidRange":
                return b""
            raise
        return b"" if end == start else data

    def location(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}"

    def list_blobs(self, folder: str) -> list[str]:
        with explained(f"list {_top(folder)}"):
            listing = client("s3").get_paginator("list_objects_v2")
            pages = listing.paginate(Bucket=self.bucket, Prefix=folder)
            return [blob["Key"] for page in pages for blob in page.get("Contents", ())]

    def delete_blobs(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _DELETES_PER_CALL):
            batch = [{"Key": key} for key in keys[start : start + _DELETES_PER_CALL]]
            with explained("delete old state"):
                reply = client("s3").delete_objects(
                    Bucket=self.bucket, Delete={"Objects": batch, "Quiet": True}
                )
            if errors := reply.get("Errors"):
                raise AwsFailure("delete old state", errors[0]["Code"], errors[0]["Key"])


class PastStore(AwsStore):
    """A point-in-time copy of a table, with the bucket that keeps deleted blobs for a week."""

    def read_blob(self, key: str, start: int = 0, end: int | None = None) -> bytes:
        with suppress(Missing):
            return super().read_blob(key, start, end)
        s3 = client("s3")
        with explained(f"read deleted files from {_top(key)}"):
            listed = s3.list_object_versions(Bucket=self.bucket, Prefix=key).get("Versions", ())
            for version in (version["VersionId"] for version in listed if version["Key"] == key):
                reply = s3.get_object(Bucket=self.bucket, Key=key, VersionId=version)
                return bytes(reply["Body"].read()[start:end])
        raise Missing(DamagedState(self.location(key)).cause)


def _top(key: str) -> str:
    """A failure names no unit, so that an outage is one cause and raises one alarm."""
    return key.partition("/")[0] + "/"


def _key(kind: str, name: str) -> dict[str, Any]:
    return {"pk": {"S": kind}, "sk": {"S": name}}


def _record(item: dict[str, Any]) -> Record:
    return Record(item["payload"]["B"], item["revision"]["S"])
