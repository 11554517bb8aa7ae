"""The versions of one secret in Secrets Manager: the record of every credential that was ours."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure

if TYPE_CHECKING:
    from mypy_boto3_secretsmanager import SecretsManagerClient

CURRENT, PENDING = "AWSCURRENT", "AWSPENDING"


class Versions:
    def __init__(self, client: SecretsManagerClient, secret_id: str) -> None:
        self._client = client
        described = client.describe_secret(SecretId=secret_id)
        self.name = described["Name"]
        self.arn = described["ARN"]
        self.rotates = described.get("RotationEnabled", False)
        self.function = described.get("RotationLambdaARN")
        self._stages = described.get("VersionIdsToStages", {})
        self._rotated = described.get("LastRotatedDate")

    def at(self, stage: str) -> str | None:
        return next((version for version, stages in self._stages.items() if stage in stages), None)

    def value(self, version: str) -> Credential | None:
        """None for a pending version that has not been given a value yet."""
        try:
            found = self._client.get_secret_value(SecretId=self.arn, VersionId=version)
        except self._client.exceptions.ResourceNotFoundException:
            return None
        return Credential(self.name, found.get("SecretString", ""))

    @cached_property
    def current(self) -> Credential:
        version = self.at(CURRENT)
        if not (credential := version and self.value(version)):
            raise Failure(f"secret `{self.name}` has no value; rotation starts from a working one")
        return credential

    @cached_property
    def history(self) -> list[Credential]:
        """Every version's value, including unlabelled ones such as a cancelled rotation's."""
        return [value for version in self._listed() if (value := self.value(version))]

    @property
    def replaced_at(self) -> datetime:
        """When the current version took over, whether by rotation or by hand."""
        created = self._client.get_secret_value(SecretId=self.arn)["CreatedDate"]
        return max(created, self._rotated or created)

    def put_pending(self, version: str, text: str) -> None:
        self._client.put_secret_value(
            SecretId=self.arn,
            ClientRequestToken=version,
            SecretString=text,
            VersionStages=[PENDING],
        )

    def promote(self, version: str) -> None:
        self._client.update_secret_version_stage(
            SecretId=self.arn,
            VersionStage=CURRENT,
            MoveToVersionId=version,
            RemoveFromVersionId=self.at(CURRENT) or "",
        )

    def _listed(self, **page: Any) -> Iterator[str]:
        reply = self._client.list_secret_version_ids(
            SecretId=self.arn, IncludeDeprecated=True, **page
        )
        yield from (version["VersionId"] for version in reply["Versions"])
        if token := reply.get("NextToken"):
            yield from self._listed(NextToken=token)
