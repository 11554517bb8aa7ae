"""The logins that take their identity from the machine or the person, and so need no secret."""

from typing import NamedTuple


class Login(NamedTuple):
    identity: str
    """What the warehouse is shown, in words that can follow "refused"."""
    advice: str
    """What to check when it fails."""
    laptop_only: bool = False


SNOWFLAKE_WORKLOAD_IDENTITY = Login(
    "the AWS role that tablewatch runs as",
    "Register the role with the Snowflake user: ALTER USER ... ADD WORKLOAD IDENTITY."
    " In a stack, register each role in the output MonitorRoles.",
)
SNOWFLAKE_BROWSER = Login(
    "the sign-in through the browser",
    "Finish signing in within two minutes, as the connection's `user`."
    " The Snowflake account must have single sign-on.",
    laptop_only=True,
)
SNOWFLAKE_PROFILE = Login(
    "the login in connections.toml",
    "Check the entry in ~/.snowflake/connections.toml, for example with `snow connection test`.",
    laptop_only=True,
)
GOOGLE_APPLICATION_DEFAULT = Login(
    "Google's application default credentials",
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.",
    laptop_only=True,
)
DATABRICKS_PROFILE = Login(
    "the Databricks CLI's profile",
    "Check the profile in ~/.databrickscfg, or sign in again with `databricks auth login`.",
    laptop_only=True,
)
RDS_IAM = Login(
    "the IAM token for its `user`",
    "Turn on IAM authentication for the database, grant rds_iam to the user, and allow"
    " rds-db:connect. In a stack, list the user's ARN in the parameter RdsIamUsers.",
)
