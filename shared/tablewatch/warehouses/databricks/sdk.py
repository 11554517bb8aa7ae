"""The Databricks logins that go through Databricks' own SDK: CLI profiles and Microsoft Entra.

The SDK takes about a second to import, so the other logins and all queries do without it.
"""

from configparser import Error as IniError
from typing import Any

from tablewatch.credentials import Credential
from tablewatch.credentials.values import SecretValue, Token
from tablewatch.model.errors import Failure, Unauthorized
from tablewatch.warehouses.errors import Unavailable
from tablewatch.warehouses.remote import REPLY_SECONDS, base_url


class EntraPrincipal(SecretValue):
    tenant_id: Token
    client_id: Token
    client_secret: Token


def entra_headers(connection: str, host: str, credential: Credential) -> dict[str, str]:
    principal = credential.read(EntraPrincipal)
    try:
        config = _config(
            host=host,
            auth_type="azure-client-secret",
            azure_tenant_id=principal.tenant_id,
            azure_client_id=principal.client_id,
            azure_client_secret=principal.client_secret,
        )
        return dict(config.authenticate())
    except ValueError as error:
        _raise_if_outage(connection, error)
        cause = f"Microsoft Entra refused the credentials in secret `{credential.name}`"
        raise Unauthorized(cause, str(error)) from None


def profile_headers(connection: str, host: str, profile: str | None) -> dict[str, str]:
    try:
        config = _config(profile=profile)
        # A token must not be sent to a workspace that it was not made for.
        if base_url(config.host).lower() != host.lower():
            raise Failure(
                f"connection `{connection}` is to {host}, but its profile is for {config.host}"
            )
        return dict(config.authenticate())
    except (IniError, UnicodeError):
        # The parser's message quotes the line, which can hold a token.
        raise Failure(f"connection `{connection}` cannot parse .databrickscfg") from None
    except (ValueError, OSError) as error:
        _raise_if_outage(connection, error)
        cause = f"connection `{connection}` cannot log in with the Databricks CLI's profile"
        raise Failure(cause, str(error)) from None


def _config(**settings: str | None) -> Any:
    from databricks.sdk.config import Config

    return Config(http_timeout_seconds=REPLY_SECONDS, retry_timeout_seconds=1, **settings)


def _raise_if_outage(connection: str, error: BaseException) -> None:
    """The SDK wraps every error in a ValueError, including those that are worth another try."""
    from requests import RequestException

    status = getattr(error, "status_code", None) or 0
    if isinstance(error, RequestException) or status == 429 or status >= 500:
        cause = f"connection `{connection}` is unavailable (its token service did not answer)"
        raise Unavailable(cause, str(error)) from None
    if error.__cause__:
        _raise_if_outage(connection, error.__cause__)
