"""`tablewatch.check`, and the part of it that the `check` command shares."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from tablewatch.api.options import Options, environment_name, instant
from tablewatch.api.outcome import Outcome
from tablewatch.api.session import Session
from tablewatch.checks.suites import suite as suites
from tablewatch.checks.suites.chosen import ChosenTables
from tablewatch.config import nodes
from tablewatch.config.table_globs import nearest_table
from tablewatch.model.errors import BadInput, Failure
from tablewatch.model.findings import Severity, Status
from tablewatch.model.units import WHOLE_UNIT, Unit
from tablewatch.model.words import some

AnyPath = str | PathLike[str]


def check(
    suite: AnyPath | Mapping[str, Any] | None = None,
    *,
    files: AnyPath | Iterable[AnyPath] | Mapping[str, AnyPath] = (),
    frames: Mapping[str, object] | None = None,
    csv_options: Mapping[str, object] | None = None,
    duckdb: AnyPath | None = None,
    config: AnyPath | None = None,
    env: str | None = None,
    now: datetime | str | None = None,
    tables: str | Iterable[str] = (),
    fail_on: Literal["warning", "critical"] = "warning",
    state: AnyPath | None = None,
    send: bool = False,
) -> Outcome:
    """Run a suite once, and return its verdicts.

    Nothing is stored or sent unless `state` or `send` is given. With no state, row rules judge
    the whole table, and a check that needs a past is SKIPPED.

    Args:
        suite: A suite's file, or the same content as a dict. By default, every suite in `config`.
        files: Parquet, CSV or JSON Lines files, or globs. Each is the table `main.<stem>`, unless
            a dict gives it a name. They stand in for every connection.
        frames: pandas, Polars or Arrow frames by name, such as `orders` for `main.orders`.
        csv_options: Options of DuckDB's `read_csv`, such as `{"decimal_separator": ","}`.
        duckdb: A DuckDB file that stands in for every connection, beside any files and frames.
        config: The folder with `settings.yml`. By default `config`, where one is needed.
        env: The environment. By default `dev`.
        now: The time to run for. One without a zone is UTC. By default, the present.
        tables: Globs that limit the run to some of the suite's tables.
        fail_on: With "critical", a failed WARNING check leaves the outcome `ok`.
        state: A folder in which to keep incidents and baselines from one call to the next.
        send: Whether to deliver alerts to the destinations in `config`.

    Raises:
        BadInput: The suite or an argument has a mistake. Bad data raises nothing, and neither
            does a query that fails: see `Outcome.ok` and `Outcome.raise_for_failures`.
    """
    if not isinstance(suite, str | PathLike | Mapping | None):
        cure = "for several suites, leave it out and give `config`"
        raise BadInput(f"`suite` must be a path or a dict, not a {type(suite).__name__}; {cure}")
    if config is not None and not Path(config).is_dir():
        raise BadInput(f"`config`: there is no folder `{config}`")
    if (least := Severity.__members__.get(str(fail_on).upper())) is None:
        raise BadInput(f"`fail_on` must be warning or critical, not `{fail_on}`")
    try:
        environment = None if env is None else environment_name(env)
    except ValueError as advice:
        raise BadInput(f"`env`: {advice}") from None
    try:
        time = None if now is None else instant(str(now))
    except ValueError as mistake:
        raise BadInput(f"`now`: {mistake}") from None
    inputs = [*_named(files), *_named(frames)]
    options = Options(
        config=None if config is None else Path(config),
        env=environment,
        now=time,
        state=None if state is None else Path(state),
        duckdb=None if duckdb is None else Path(duckdb),
        send=send,
        # The host program's own `config` folder is none of our business.
        reads_settings=config is not None or suite is None or send or not (duckdb or inputs),
    )
    given = suite if isinstance(suite, Mapping) else [] if suite is None else [Path(suite)]
    globs = [tables] if isinstance(tables, str) else list(tables)
    with options.reading(inputs, csv_options or {}):
        return run_checks(Session(options), given, globs, least)


def run_checks(
    session: Session,
    given: Sequence[Path] | Mapping[str, Any],
    tables: Sequence[str],
    fail_on: Severity,
) -> Outcome:
    """`given` is one suite's content, or suites' files, or empty for all in the config folder."""
    options = session.options
    if isinstance(given, Mapping):
        units = _from_mapping(session, given)
        _run_some_tables(session, units, tables) if tables else session.run(units)
    elif tables:
        _run_some_tables(session, options.units("checks", given), tables)
    else:
        session.run_monitor("checks", given)
    session.finish_sending()
    _note_names_of_inputs(session)
    troubles = [f"{about}: {failure.cause}" for about, failure in session.troubles]
    return Outcome(session.results, troubles, session.notes, fail_on)


def _note_names_of_inputs(session: Session) -> None:
    """A file such as orders_0115.csv is not the suite's `main.orders` unless it is named so."""
    errors = (r.summary for r in session.results if r.status is Status.ERROR)
    if (inputs := session.options.inputs) and any(e.startswith("table `") for e in errors):
        names = some([".".join(name) for name in inputs.sources])
        session.on_note(f"the inputs are the tables {names}; give another name as in TABLE=PATH")


def _named(given: object) -> list[tuple[str | None, object]]:
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    # A frame can be iterated too, but gives the names of its columns.
    if isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "columns")):
        return [(None, value) for value in given]
    return [] if given is None else [(None, given)]


def _from_mapping(session: Session, content: Mapping[str, Any]) -> list[Unit]:
    root, deployment = nodes.from_python(content, "suite"), session.options.deployment
    tables = content.get("tables")
    # Stored state goes by the name, so unrelated suites must not share a default one.
    name = str(next(iter(tables))) if isinstance(tables, Mapping) and tables else "suite"
    if suite := suites.load(deployment, root, name):
        return [suite]
    session.options.refuse_misspelt_environment()
    session.on_note(f"the suite does not run in {deployment.environment}")
    return []


def _run_some_tables(session: Session, units: list[Unit], globs: Sequence[str]) -> None:
    chosen = ChosenTables(globs)
    every = [unit for unit in units if isinstance(unit, suites.Suite)]
    session.run([suite.limited_to(chosen) for suite in every if chosen.may_be_in(suite.rules)])
    if session.troubles or any(result.check_type == WHOLE_UNIT for result in session.results):
        return  # the tables may be in the suite that could not run
    known = [rule.pattern for suite in every for rule in suite.rules.rules]
    for glob in chosen.unmatched(result.table_name for result in session.results):
        cause = f"`{glob}` matches no table that is checked{nearest_table(glob, known)}"
        if not session.results:
            raise BadInput(cause)
        session.on_trouble(Failure(cause), "tables")
