"""A deployed stack, as the command line uses it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from time import monotonic, sleep
from typing import Any

from tablewatch.aws import AwsFailure, client, explained
from tablewatch.credentials import Fetch
from tablewatch.credentials.aws import SecretsManager
from tablewatch.model.errors import BadInput, Failure
from tablewatch.pipeline.sns import SnsTopic
from tablewatch.store.aws import AwsStore

_LONGEST_INVOCATION_SECONDS = 910
_SECONDS_TO_WAIT_FOR_LAMBDA = 600
_SECONDS_BETWEEN_TRIES = 5

_NOT_STARTED = {
    "ResourceNotReadyException",  # it was idle in a VPC, and its network is being restored
    "ResourceConflictException",  # it is still pending, after that or after a deploy
    "TooManyRequestsException",  # the account has no concurrency to spare
}
"""Lambda gives these errors before it runs the function, so trying again cannot run it twice."""


@dataclass(frozen=True)
class Stack:
    """Reads the stack's outputs once, with the usual AWS profile and region."""

    name: str

    @property
    def environment(self) -> str:
        return self._output("Environment")

    @property
    def deploy(self) -> str:
        """Identifies the build that is deployed."""
        return self._output("ConfigLayer")

    @property
    def takes_pushes(self) -> bool:
        """False for one that was deployed by version 0.1.0."""
        return "ConfigLayer" in self._outputs

    @property
    def is_changing(self) -> bool:
        status: str = self._description["StackStatus"]
        return status.endswith("_IN_PROGRESS")

    @property
    def is_paused(self) -> bool:
        values = {p["ParameterKey"]: p["ParameterValue"] for p in self._description["Parameters"]}
        return bool(values["Schedules"] == "DISABLED")

    @property
    def store(self) -> AwsStore:
        return AwsStore(self._output("Table"), self._output("Bucket"))

    @property
    def topic(self) -> SnsTopic:
        return SnsTopic(self.topic_arn, self.mail_topic_arn, self.queue_url, self.store)

    @cached_property
    def fetch(self) -> Fetch:
        return SecretsManager().after_variables

    @property
    def topic_arn(self) -> str:
        return self._output("EventsTopic")

    @property
    def mail_topic_arn(self) -> str:
        return self._output("MailTopic")

    @property
    def queue_url(self) -> str:
        return self._output("Queue")

    @property
    def dead_letters_url(self) -> str:
        return self._output("DeadLetterQueue")

    @property
    def functions(self) -> dict[str, str]:
        """Each function's name in Lambda, by its job: `checks`, `notifier` and so on."""
        named = ((key, name) for key, name in self._outputs.items() if key.endswith("Function"))
        return {key.removesuffix("Function").lower(): name for key, name in named}

    def invoke(self, function: str, event: Mapping[str, object]) -> dict[str, Any]:
        """Run one of `functions` once, and wait for its answer."""
        give_up_at = monotonic() + _SECONDS_TO_WAIT_FOR_LAMBDA
        while True:
            try:
                return self._invoke_once(function, event)
            except AwsFailure as failure:
                if failure.code not in _NOT_STARTED or monotonic() > give_up_at:
                    raise
            sleep(_SECONDS_BETWEEN_TRIES)

    def _invoke_once(self, function: str, event: Mapping[str, object]) -> dict[str, Any]:
        lambdas = client("lambda", wait=_LONGEST_INVOCATION_SECONDS, attempts=1)
        with explained(f"invoke the {function} function"):
            reply = lambdas.invoke(FunctionName=self.functions[function], Payload=json.dumps(event))
            answer: dict[str, Any] = json.load(reply["Payload"]) or {}
        if "FunctionError" in reply:
            raise Failure(f"the {function} function failed: {answer.get('errorMessage')}")
        return answer

    def _output(self, key: str) -> str:
        if key not in self._outputs:
            raise BadInput(f"stack `{self.name}` has no {key}; deploy this version of tablewatch")
        return self._outputs[key]

    @cached_property
    def _outputs(self) -> dict[str, str]:
        outputs = {o["OutputKey"]: o["OutputValue"] for o in self._description.get("Outputs", ())}
        if "NotifierFunction" not in outputs:
            state = self._description["StackStatus"]
            raise BadInput(f"`{self.name}` is not a deployed tablewatch stack; it is {state}")
        return outputs

    @cached_property
    def _description(self) -> dict[str, Any]:
        stacks = client("cloudformation")
        try:
            with explained(f"find stack `{self.name}`"):
                (stack,) = stacks.describe_stacks(StackName=self.name)["Stacks"]
        except AwsFailure as failure:
            if failure.code == "ValidationError":
                region = stacks.meta.region_name
                raise BadInput(f"there is no stack `{self.name}` in {region}") from None
            raise
        return dict(stack)
