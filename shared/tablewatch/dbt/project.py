"""What a manifest says of each node: its name, its table, who owns it and what it tests."""

import re
from collections.abc import Iterator
from functools import cached_property
from hashlib import md5
from typing import Any, NamedTuple

from tablewatch.dbt.artifacts import Manifest, Node
from tablewatch.model.lineage import Lineage, relation

MAX_FAILED_ROWS = 100

TESTS = ("test", "unit_test")
_TABLES = ("model", "seed", "snapshot", "source")
_UNKNOWN_NODE = Node()
_REFERENCE = re.compile(r"\b(ref|source)\(([^)]*)\)")


class AlertConfig(NamedTuple):
    """A node's `nr_config`."""

    team: str | None = None
    mentions: str | None = None
    message: str | None = None
    wants_rows: bool = False
    row_limit: int = MAX_FAILED_ROWS


_UNCONFIGURED = AlertConfig()


class Project:
    def __init__(self, manifest: Manifest | None) -> None:
        """Without a manifest, all that is known of a node is its id."""
        self.manifest = manifest = manifest or Manifest({})
        self.nodes = manifest.nodes | (manifest.sources or {}) | (manifest.unit_tests or {})
        self.nodes |= manifest.functions or {}

    @property
    def name(self) -> str | None:
        metadata = self.manifest.metadata
        if metadata and metadata.project_name:
            return metadata.project_name
        # Before dbt 1.6 only a hash of the name is stated.
        packages = dict.fromkeys(id.split(".")[1] for id in self.nodes if "." in id)
        hashed = {md5(p.encode(), usedforsecurity=False).hexdigest(): p for p in packages}
        return hashed.get((metadata and metadata.project_id) or "", next(iter(packages), None))

    @property
    def ids(self) -> list[str]:
        """All that a run could pass or fail."""
        manifest = self.manifest
        sources = (manifest.sources or {}).items()
        never_run = self._ephemeral | {id for id, each in sources if not each.has_freshness_limit}
        ids = [id for id in self.nodes if id not in never_run]
        for section in (manifest.macros, manifest.saved_queries, manifest.exposures):
            ids += section or ()
        return ids

    @cached_property
    def schemas(self) -> list[str]:
        """Where its models are built."""
        models = (node for node in self._tables.values() if node.resource_type == "model")
        return sorted({f"{node.database}.{node.schema}" for node in models if node.database})

    @property
    def has_default_selector(self) -> bool:
        """If so, a command without a selection does not take every node."""
        selectors = self.manifest.selectors
        each = selectors.values() if isinstance(selectors, dict) else ()
        return any(isinstance(selector, dict) and selector.get("default") for selector in each)

    def node(self, id: str) -> Node:
        return self.nodes.get(id, _UNKNOWN_NODE)

    def kind(self, id: str) -> str:
        return self.node(id).resource_type or (id.partition(".")[0] if "." in id else "unknown")

    def node_name(self, id: str) -> str:
        node = self.node(id)
        if node.name is None:
            return label(id)
        return node.name if node.version is None else f"{node.name}.v{node.version}"

    def tested(self, id: str) -> str | None:
        """The node that declares a test. For a singular test, the first that it reads."""
        node = self.node(id)
        if node.resource_type not in TESTS or not (parents := node.parents):
            return None
        if node.attached_node:
            return node.attached_node
        if len(parents) > 1 and node.test_metadata and node.test_metadata.kwargs:
            for parent in self._referred_to(str(node.test_metadata.kwargs.get("model")), parents):
                return parent
        return parents[0]

    def alert_config(self, id: str) -> AlertConfig:
        """A test without a team takes its model's, and with it whom to mention."""
        own = self._configured.get(id, _UNCONFIGURED)
        if own.team or not self._configured or not (tested := self.tested(id)):
            return own
        node = self.node(id)
        for model in [tested] if node.test_metadata else node.parents:
            if (theirs := self._configured.get(model)) and theirs.team:
                return own._replace(team=theirs.team, mentions=own.mentions or theirs.mentions)
        return own

    def source_text(self, id: str) -> str:
        """What the project's authors wrote for a node, with the names of the tables it reads."""
        node = self.node(id)
        tables = (parent.identifier or parent.alias for parent in map(self.node, node.parents))
        return " ".join(filter(None, (node.raw_code, node.column_name, *tables)))

    def relation(self, id: str) -> str | None:
        """The table that a node builds or tests."""
        return self._relations.get(id) or self._relations.get(self.tested(id) or id)

    def lineage(self, scope: str, team: str | None = None) -> Lineage:
        relations = self._relations
        parents = {name: self._tables_read(self._tables[id]) for id, name in relations.items()}
        teams: dict[str, str | None] = dict.fromkeys(sorted(parents), team)
        for id, config in sorted(self._configured.items()):
            if config.team and id in relations:
                teams[relations[id]] = config.team
        exposures = {
            exposure.name or label(id): self._tables_read(exposure)
            for id, exposure in (self.manifest.exposures or {}).items()
        }
        return Lineage(
            scope=scope,
            parents={name: parents[name] for name in teams},
            exposures=dict(sorted(exposures.items())),
            teams=teams,
        )

    def _referred_to(self, jinja: str, parents: list[str]) -> Iterator[str]:
        for function, arguments in _REFERENCE.findall(jinja):
            names = re.findall(r"""['"]([^'"]+)['"]""", arguments.partition("=")[0])
            for parent in parents:
                node = self.node(parent)
                source = names[0] if function == "source" and names else None
                if [node.name] == names[-1:] and node.source_name == source:
                    yield parent

    def nodes_read(self, node: Node) -> list[str]:
        """An ephemeral model has no table, so what it reads counts as well."""
        parents = node.parents
        if not self._ephemeral or self._ephemeral.isdisjoint(parents):
            return parents
        found, waiting = set(parents), list(parents)
        while waiting:
            if (parent := self.node(waiting.pop())).ephemeral:
                waiting += set(parent.parents) - found
                found.update(parent.parents)
        return list(found)

    def _tables_read(self, node: Node) -> list[str]:
        return sorted(set(filter(None, map(self._relations.get, self.nodes_read(node)))))

    @cached_property
    def _tables(self) -> dict[str, Node]:
        return {id: node for id, node in self.nodes.items() if node.resource_type in _TABLES}

    @cached_property
    def _ephemeral(self) -> set[str]:
        return {id for id, node in self._tables.items() if node.ephemeral}

    @cached_property
    def _relations(self) -> dict[str, str]:
        return {
            id: relation(
                node.database, f"{node.schema}.{node.identifier or node.alias or node.name}"
            )
            for id, node in self._tables.items()
            if id not in self._ephemeral
        }

    @cached_property
    def _configured(self) -> dict[str, AlertConfig]:
        found = {}
        for id, node in self.nodes.items():
            options: dict[str, Any] = {}
            for meta in (node.source_meta, node.meta, node.config and node.config.meta):
                if meta and isinstance(meta, dict) and isinstance(meta.get("nr_config"), dict):
                    options |= {k.strip().lower(): v for k, v in meta["nr_config"].items()}
            if options:
                found[id] = _alert_config(options)
        return found


def label(id: str) -> str:
    """A node's id less its type, its package and a test's hash: the same in every run."""
    return re.sub(r"\.[0-9a-f]{10}$", "", id.split(".", 2)[-1])


def _alert_config(options: dict[str, Any]) -> AlertConfig:
    def text(key: str) -> str | None:
        value = options.get(key)
        words = value if isinstance(value, list) else [value]
        return ", ".join(str(word).strip() for word in words if word is not None) or None

    limit = text("failed_test_rows_limit") or text("failed_test_row_limit") or ""
    whole = re.fullmatch(r"(-?\d{1,18})(\.0*)?", limit)
    return AlertConfig(
        team=text("team"),
        mentions=text("slack_mentions"),
        message=text("message"),
        wants_rows=(text("alert_failed_test_rows") or "").lower() in ("true", "yes", "on", "1"),
        row_limit=min(max(int(whole[1]), 0), MAX_FAILED_ROWS) if whole else MAX_FAILED_ROWS,
    )
