import tempfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import click

from tablewatch import demo
from tablewatch.cli.commands.report import out_option, write_report
from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_json
from tablewatch.cli.session import Session
from tablewatch.dbt.core.target_folder import TargetFolder
from tablewatch.demo.lake import STEP, build_lake, reassign
from tablewatch.demo.revenue import add_revenue, write_target
from tablewatch.demo.sales import add_sales, load_wrongly
from tablewatch.model.schedule import Schedule

_QUIET_RUNS = 8
_LAST_STEP = 6


@click.command("demo")
@out_option
@shared_options
def command(options: Options, out: Path) -> None:
    """Play all three monitors on a generated DuckDB lake, and write a report. Needs no account.

    It has a config and a store of its own, and touches neither of yours.
    """
    start = Schedule(STEP).slot(options.time) - _LAST_STEP * STEP
    with tempfile.TemporaryDirectory() as folder:
        stage = _Stage(Path(folder), start, options.as_json)
        build_lake(stage.lake, stage.start)
        add_revenue(stage.lake, until=stage.start + 5 * STEP)
        load_time = stage.start - STEP / 3
        add_sales(stage.lake, last_load=load_time - timedelta(days=1))

        stage.say(-1, "Two healthy hours of checks, a first snapshot and a dbt run: no message.")
        for step in range(-_QUIET_RUNS, 0):
            stage.run(step, "checks")
        stage.run(-1, "watches")
        stage.dbt(-1, broken=False)
        stage.say(0, "A daily load comes twice, and in cents. No threshold was set for either.")
        load_wrongly(stage.lake, load_time)
        stage.run(0, "checks")
        for step, scene in enumerate(
            (
                "Ten bronze feeds stall: one message.",
                "Nothing changes: silence.",
                "Seven come back: one message for the three, one for the seven.",
                "The last three come back.",
            ),
            start=1,
        ):
            stage.say(step, scene)
            stage.run(step, "checks")
        stage.say(5, "A watched table changes.")
        reassign(stage.lake)
        stage.run(5, "watches")
        stage.say(5, "A dbt model breaks.")
        stage.run(5, "checks")
        stage.dbt(5, broken=True)
        stage.say(_LAST_STEP, "Its table goes stale, and the alerts say why.")
        stage.run(_LAST_STEP, "checks")
        write_report(stage.options(_LAST_STEP), out)
    if options.as_json:
        print_json({"messages": stage.messages, "report": str(out)})
    else:
        click.secho(f"== Open {out} in a browser to follow it up.", fg="cyan", bold=True)


@dataclass(frozen=True)
class _Stage:
    folder: Path
    start: datetime
    as_json: bool
    messages: list[dict[str, object]] = field(default_factory=list)

    @property
    def lake(self) -> Path:
        return self.folder / "lake.duckdb"

    def options(self, step: int) -> Options:
        config, now = Path(demo.__file__).with_name("config"), self.start + step * STEP
        state = self.folder / "state"
        return Options(config=config, now=now, state=state, duckdb=self.lake, as_json=self.as_json)

    def say(self, step: int, scene: str) -> None:
        if not self.as_json:
            click.secho(f"== {self.start + step * STEP:%H:%M}  {scene}\n", fg="cyan", bold=True)

    def run(self, step: int, monitor: str) -> None:
        session = Session(self.options(step))
        session.run_monitor(monitor, [])
        self.messages.extend(session.messages)

    def dbt(self, step: int, broken: bool) -> None:
        options, target = self.options(step), self.folder / "target"
        write_target(target, options.time, broken=broken)
        session = Session(options)
        session.run([TargetFolder(target, options.deployment)])
        self.messages.extend(session.messages)
