"""Finds the suites, watches and contracts that a function is to run: deployed, or pushed since."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import json

from tablewatch.lambdas.alarms import Alarms
from tablewatch.lambdas.telemetry import logger
from tablewatch.model.errors import Failure
from tablewatch.model.words import some
from tablewatch.stack.config_files import (
    DamagedConfig,
    Files,
    read_files,
    store_files,
    stored_files,
    write_files,
)
from tablewatch.stack.config_versions import BUILD_FILE, Source, Version, Versions
from tablewatch.store.base import Conflict, Store


@dataclass
class LiveConfig:
    store: Store
    layer: Path
    deploy: str
    """The ARN of the layer's version."""
    _unpacked: dict[str, Path] = field(default_factory=dict)

    def version(self, alarms: Alarms) -> Version:
        """Read on every invocation, so that a push reaches warm functions too."""
        versions = Versions.read(self.store)
        return versions.live(self.deploy) or self._record_deploy(versions, alarms)

    def folder(self, version: Version) -> Path:
        """Raises `DamagedConfig`. Using the layer then would retire the units that were pushed."""
        if version.how == "deploy":
            return self.layer
        if version.files not in self._unpacked:
            files = stored_files(self.store, version.files)
            while self._unpacked:
                shutil.rmtree(self._unpacked.popitem()[1], ignore_errors=True)
            write_files(files, folder := Path(tempfile.mkdtemp(prefix="config-")))
            self._unpacked[version.files] = folder
        return self._unpacked[version.files]

    def _record_deploy(self, versions: Versions, alarms: Alarms) -> Version:
        files, previous = read_files(self.layer), versions.all[-1] if versions.all else None
        version = Version(
            number=versions.next_number,
            how="deploy",
            source=json.decode((self.layer / BUILD_FILE).read_bytes(), type=Source),
            files=store_files(self.store, files),
            deploy=self.deploy,
            undoes_to=previous.number if previous else None,
        )
        try:
            if previous and (dropped := self._dropped_edits(versions, previous, files)):
                cause = (
                    f"the deploy lacks the edits to {some(dropped, 20)} that were live in"
                    f" {previous}. If that is a mistake, `tablewatch push --to {previous.number}`"
                    " brings that version back; commit it too"
                )
                alarms.ensure("a deploy has replaced pushed edits", cause)
            versions.add(version)
        except Conflict:
            pass  # another function is recording it
        except Failure as failure:  # monitoring goes on, and the next invocation tries again
            logger.error("cannot record the deploy", cause=failure.cause)
        return version

    def _dropped_edits(self, versions: Versions, pushed: Version, deployed: Files) -> list[str]:
        """The files that pushes had changed, and that are now as they were before those pushes."""
        if pushed.how == "push" and (base := versions.deployed(pushed.deploy)):
            with suppress(DamagedConfig):
                before, after = (stored_files(self.store, v.files) for v in (base, pushed))
                names = sorted({*before, *after})
                return [n for n in names if after.get(n) != before.get(n) == deployed.get(n)]
        return []
