"""Secrets Manager and SES, which both a stack and a laptop use."""

# ruff: noqa: N803

import json

from tablewatch.aws import AwsFailure
from tests.faults.faults import DOWN, THROTTLED, faults
from tests.standins import dbt_cloud

_SES_TIME_LIMIT = 20


class Aws:
    """One object stands for every boto client."""

    def __init__(self, recorder):
        self._recorder = recorder

    def get_secret_value(self, *, SecretId):
        def read():
            if not (value := self._recorder.secrets.get(SecretId, dbt_cloud.TOKEN)):
                raise AwsFailure("read a secret", "ResourceNotFoundException", "")
            return {"SecretString": value}

        return faults.call("secrets", "get secret", SecretId, read, aws_failure)

    def send_email(self, *, Destination, Content):
        def send():
            if (refused := self._recorder.refused_address) in to:
                words = f"Email address is not verified. These failed the check: {refused}"
                raise AwsFailure("send mail", "MessageRejected", words)
            self._recorder.received("mail", json.loads(Content["Raw"]["Data"]) | {"to": to})

        def failure(fault):
            codes = {THROTTLED: "TooManyRequestsException", DOWN: "AccountSuspendedException"}
            return AwsFailure("send mail", codes.get(fault, "ReadTimeoutError"), "")

        to = Destination["ToAddresses"]
        faults.call("mail", "mail", to, send, failure, time_limit=_SES_TIME_LIMIT)


def aws_failure(fault):
    """As it is raised once the client's own retries are spent."""
    return AwsFailure("reach AWS", fault, "")
