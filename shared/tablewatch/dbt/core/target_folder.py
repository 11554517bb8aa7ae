"""A dbt Core `target/` folder as a unit of work, named for its project."""

from collections.abc import Iterator
from pathlib import Path

from tablewatch.dbt.collector import Collector
from tablewatch.dbt.core.run import CoreRuns, FolderState, IngestOptions, exit_status
from tablewatch.dbt.core.target_files import TargetFiles
from tablewatch.dbt.runs import severity
from tablewatch.dbt.settings import dbt_settings
from tablewatch.deployment import Deployment
from tablewatch.model.errors import BadInput
from tablewatch.model.units import Observation, Run
from tablewatch.model.words import moment
from tablewatch.store.formats import pack, unpack


class TargetFolder(Collector):
    scheduled = False

    def __init__(
        self, folder: Path, deployment: Deployment, options: IngestOptions | None = None
    ) -> None:
        """Raises `BadInput` for an unusable folder, unless dbt is known to have failed."""
        settings = dbt_settings(deployment.settings)
        self._options = options = options or IngestOptions()
        self._files = files = TargetFiles(folder)
        status = exit_status(files, options)
        if not status and files.problems:
            raise files.problems[0]
        if not status and not files.executions:
            raise BadInput(f"{folder} has no run_results.json or sources.json; run dbt first")
        name = options.project or files.checkout.name
        if not name and status and not files.executions:
            name = _only_project(deployment)
        if not name:
            raise BadInput(
                f"neither {folder / 'manifest.json'} nor a dbt_project.yml names the project;"
                " give --project"
            )
        super().__init__(name, settings.over(settings.cloud or settings), deployment)
        newest = files.newest.results if files.newest else []
        self.failing = bool(status) or any(map(severity, newest))
        """Whether the folder's latest command failed, be that news or not."""
        self.warnings = [f"{problem}; going on without it" for problem in files.problems]

    def observe(self, run: Run) -> Iterator[Observation]:
        state = unpack(run.memory, FolderState) if run.memory else FolderState()
        present = self.present(run)
        state.forget_future_times(present)
        rows = self.failed_row_reader(run)
        for dbt_run in CoreRuns(self.id.name, self._files, self._options, state, run):
            observation = self.observation(self.process(dbt_run, rows), state, run)
            observation.memory = pack(state)
            observation.time = self._options.now or observation.time
            if present.is_future(dbt_run.finished.timestamp()):
                self.warnings.append(
                    f"run {dbt_run.id} is dated {moment(dbt_run.finished)}, in the future;"
                    " it is taken to have just finished"
                )
            yield observation


def _only_project(deployment: Deployment) -> str | None:
    """For a broken run with no file at all, where just one project has ever been ingested."""
    names = [commit.unit.name for commit in deployment.journal.heads("dbt") if not commit.scheduled]
    return names[0] if len(names) == 1 else None
