"""Makes Google's credentials objects: from a secret, from the machine, or by impersonation."""

import json
from typing import Any, cast

from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure

_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_DRIVE_SCOPE = "https://www.googleapis.com/auth/drive"


class GoogleFile(SecretValue):
    """What tablewatch itself reads of Google's file. Google's library checks the rest."""

    type: str
    project_id: str | None = None
    iam_endpoint: Token = "iam.googleapis.com"
    """Only rotation reads it, from the administrator's secret."""


def google_identity(credential: Credential, drive: bool = False) -> Any:
    """Loads any of the JSON credentials that Google issues for a program or a person.

    `drive` adds the scope that a table backed by Google Sheets needs.
    """
    from google.auth import aws, identity_pool
    from google.oauth2 import credentials, service_account

    kind = credential.read(GoogleFile).type
    file = json.loads(credential.text)
    on_aws = "environment_id" in file.get("credential_source", {})
    loaders: dict[str, Any] = {
        "service_account": service_account.Credentials.from_service_account_info,
        "external_account": (aws if on_aws else identity_pool).Credentials.from_info,
        "authorized_user": credentials.Credentials.from_authorized_user_info,
    }
    scopes: list[str] | None = [_CLOUD_SCOPE]
    if kind == "authorized_user":
        scopes = None  # a person's are fixed when they consent, and asking for more is refused
    elif drive and (kind == "service_account" or "service_account_impersonation_url" in file):
        scopes = [_CLOUD_SCOPE, _DRIVE_SCOPE]
    try:
        return loaders[kind](file, scopes=scopes)
    except (KeyError, ValueError):
        wanted = "a service account key or a workload identity configuration"
        raise Failure(f"secret `{credential.name}` is not {wanted}, as Google issues it") from None


def default_identity(connection: str) -> tuple[Any, str | None]:
    """The application default credentials, and the project that comes with them."""
    import google.auth
    from google.auth.exceptions import DefaultCredentialsError

    try:
        identity, project = google.auth.default(default_scopes=[_CLOUD_SCOPE])
    except DefaultCredentialsError as error:
        # The error's other arguments can quote the file.
        cause = f"connection `{connection}` found no usable application default credentials"
        raise Failure(cause, str(error.args[0])) from None
    # Only a service account can be given the scope for Google Sheets here.
    if getattr(identity, "service_account_email", None):
        identity = cast(Any, identity).with_scopes([_CLOUD_SCOPE, _DRIVE_SCOPE])
    return identity, project


def impersonated(source: Any, account: str) -> Any:
    from google.auth import impersonated_credentials

    make: Any = impersonated_credentials.Credentials
    return make(source, account, [_CLOUD_SCOPE, _DRIVE_SCOPE])
