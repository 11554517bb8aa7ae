"""A data contract as a suite. It is translated whenever it is loaded, so it stays the source."""

from collections import Counter

from tablewatch.checks.tools.importing import odcs
from tablewatch.checks.tools.importing.fields import Fields
from tablewatch.checks.tools.importing.suite_text import suite_node
from tablewatch.checks.tools.importing.translation import Choices, Entry, Translation
from tablewatch.config.decoding import decode, unknown_word
from tablewatch.config.nodes import Node
from tablewatch.config.units import UnitFile
from tablewatch.deployment import Deployment
from tablewatch.model.findings import Finding, Key, Severity, Status
from tablewatch.model.units import UNCHECKED


def as_suite(deployment: Deployment, root: Node, name: str) -> tuple[Node, list[Finding]] | None:
    """The suite, and a finding for each rule that it lacks. None if it does not run here."""
    odcs.require_contract(root)
    settings, environment = odcs.own_settings(root), deployment.environment
    keys = {key: node for key, node in settings.items() if key in ("connection", "environments")}
    file = decode(root.holding(keys), UnitFile, "the property `tablewatch`")
    known = {*deployment.settings.known_environments, environment}
    if misspelt := next(
        (each for each in file.environments or () if each.lower() not in known), None
    ):
        raise unknown_word(keys["environments"], "environment", misspelt, sorted(known))
    is_retired = (Fields(root, "the contract").text("status") or "").lower() == "retired"
    if is_retired or not file.runs_in(environment):
        return None
    connection = deployment.connections.find(file.connection, keys.get("connection", root))
    translation = Translation(
        Choices(engine=connection.engine.dialect.name, environment=environment)
    )
    odcs.translate(root, translation)
    translation.finish()
    if not translation.imported:
        why = "".join(f"; {entry}: {entry.reason}" for entry in translation.left_out[:1])
        raise root.error(f"the contract has nothing that can be checked{why}")
    if team := odcs.team_of(root):  # for errors of the whole unit, which belong to no table
        translation.settings.setdefault("team", team)
    return suite_node(translation, root), _unchecked(translation.left_out, name)


def _unchecked(entries: list[Entry], contract: str) -> list[Finding]:
    findings, seen = [], Counter[tuple[str, str]]()
    for entry in entries:
        table = entry.table.key.removeprefix("*.") if entry.table else contract
        seen[table, entry.label] += 1
        nth = seen[table, entry.label]
        findings.append(
            Finding(
                key=Key(table, UNCHECKED, entry.label + f" #{nth}" * (nth > 1)),
                status=Status.SKIPPED,
                severity=Severity.WARNING,
                summary=f"{entry.label} (line {entry.place.line}) is not checked: {entry.reason}",
            )
        )
    return findings
