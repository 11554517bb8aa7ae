"""Holds writes to the kinds of record that the template allows.

No stand-in evaluates `dynamodb:LeadingKeys`, so a kind left off a list would fail only in AWS.
"""

from contextlib import contextmanager
from unittest.mock import patch

from tablewatch.store.aws import AwsStore
from tests.lambdas.template import resources


def _statements(name):
    properties = resources()[name]["Properties"]
    for managed in properties.get("ManagedPolicyArns", ()):
        yield from _statements(managed)
    for policy in properties.get("Policies", [properties]):
        yield from (s for s in policy["PolicyDocument"]["Statement"] if isinstance(s, dict))


def may_write(holder, kind):
    """`holder` is a role or a policy in the template."""
    for statement in _statements(holder):
        if "dynamodb:PutItem" in statement["Action"]:
            limit = statement.get("Condition")
            if not limit or kind in limit["ForAllValues:StringEquals"]["dynamodb:LeadingKeys"]:
                return True
    return False


@contextmanager
def writing_as(*holders):
    written = set()

    def noting(write):
        def noted(store, kind, *arguments):
            write(store, kind, *arguments)
            written.add(kind)

        return noted

    with patch.multiple(AwsStore, put=noting(AwsStore.put), delete=noting(AwsStore.delete)):
        yield
    denied = {kind for kind in written if not any(may_write(holder, kind) for holder in holders)}
    assert not denied, f"AWS would not let {holders} write {denied}"
