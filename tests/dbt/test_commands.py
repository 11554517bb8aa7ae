"""On what real dbt leaves behind after each of its commands, with and without its log."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pytest

from tests.dbt.driver import at, files
from tests.engines.standins.process import TOOLS
from tests.standins.dbt_cloud import CANCELLED, ERROR, SUCCESS, Step
from tests.support import tablewatch

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
VALUE = "a@example.com"
TODAY = datetime.now(UTC).date()
GOOD = """
    CREATE SCHEMA IF NOT EXISTS raw;
    CREATE OR REPLACE TABLE raw.feed AS
      SELECT range AS id, '1' AS amount, (current_date - range::INT)::TIMESTAMP AS happened
      FROM range(4);
    CREATE OR REPLACE TABLE raw.vendor AS FROM raw.feed;
    CREATE OR REPLACE TABLE raw.archive AS FROM raw.feed
"""
BAD_AMOUNT = f"UPDATE raw.feed SET amount = '{VALUE}' WHERE id = 3"
DUPLICATE = "UPDATE raw.feed SET id = 2 WHERE id = 3"
STALE = "UPDATE raw.archive SET happened = '2000-01-01'"


def days(first, last):
    start, end = (TODAY - timedelta(n) for n in (first, last))
    return f"--event-time-start {start} --event-time-end {end}"


SCRIPT = [
    ("dev", GOOD),
    ("prod", GOOD),
    ("build", "dbt build"),
    ("build named", "dbt build --target dev"),
    ("docs", "dbt docs generate --target-path target"),
    ("state", "dbt parse --target-path state"),
    ("selection", "dbt build --select staged"),
    ("nothing selected", "dbt build --select nothing"),
    ("operation", "dbt run-operation tidy"),
    ("build prod", "dbt build --target prod"),
    ("prod", DUPLICATE),
    ("duplicate prod", "dbt build --target prod --select staged"),
    ("deferred", "dbt test -t prod --defer --favor-state --state state"),
    ("dev", DUPLICATE),
    ("duplicate", "dbt build --fail-fast"),
    ("ls", "dbt ls"),
    ("compile", "dbt compile"),
    ("show", "dbt show --select staged"),
    ("excluded", "dbt build --exclude unique_staged_id"),
    ("sample", "dbt build --exclude daily --sample '1 day'"),
    ("empty", "dbt build --exclude daily --empty"),
    ("empty run", "dbt run --select staged --empty"),
    ("test", "dbt test"),
    ("dev", f"{GOOD}; {BAD_AMOUNT}"),
    ("bad amounts", "dbt run --select staged amounts"),
    ("clone", "dbt clone --state state"),
    ("bad refresh", "dbt run --select appended --full-refresh"),
    ("increment", "dbt run --select appended"),
    ("bad batch", "dbt run --select daily --full-refresh"),
    ("dev", f"{GOOD}; CREATE OR REPLACE TABLE staged AS FROM raw.feed"),
    ("retry", "dbt retry"),
    ("latest batches", "dbt run --select daily"),
    ("other batches", f"dbt run --select daily {days(2, 1)}"),
    ("backfill", f"dbt run --select daily {days(3, 2)}"),
    ("refresh", "dbt run --select appended --full-refresh"),
    ("clean fresh", "dbt source freshness"),
    ("clean fresh prod", "dbt source freshness --target prod"),
    ("prod", "DROP TABLE raw.vendor"),
    ("clean vendor gone prod", "dbt source freshness --target prod"),
    ("dev", "DROP TABLE raw.vendor"),
    ("clean vendor gone", "dbt source freshness"),
    ("clean two selected", "dbt source freshness --select source:raw.vendor source:raw.feed"),
    ("dev", STALE),
    ("clean gone and stale", "dbt source freshness"),
    ("model", "select {{ ref('absent') }}"),
    ("broken over results", "dbt build --target prod"),
    ("clean broken", "dbt build"),
    ("broken prod", "dbt build --target prod"),
    ("broken docs", "dbt docs generate"),
    ("misspelt", "dbt build --target prd"),
]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    python = TOOLS / "dbt/bin/python"
    if not python.exists():
        pytest.skip("dbt is not installed; `make test-slow` installs it")
    folder = tmp_path_factory.mktemp("commands")
    project = shutil.copytree(HERE / "commands_project", folder / "project")
    command = [python, HERE / "run_dbt.py", folder, json.dumps(SCRIPT)]
    variables = os.environ | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "TZ": "UTC"}
    subprocess.run(command, cwd=project, env=variables, check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(project)  # the artifacts name its log and profile, which no test may use
    return folder


class Pipeline:
    """Each step is as if its dbt command had just run again, and is followed by `dbt ingest`."""

    def __init__(self, copies):
        self._copies, self._ids, self.without = copies, {}, []

    def lay_out(self, name):
        shutil.rmtree("feed", ignore_errors=True)
        folder = Path(shutil.copytree(self._copies / name, "feed"))
        log = (folder / "logs/dbt.log").read_text()
        latest = _last_id(log)
        self._ids[latest] = str(uuid4())
        for path in folder.glob("target/*.json"):
            artifact = json.loads(path.read_text())
            if (id := artifact.get("metadata", {}).get("invocation_id")) == latest:
                artifact["metadata"]["generated_at"] = datetime.now(UTC).isoformat()
            elif id not in self._ids:
                path.unlink()  # left by a command that this pipeline has not run
                continue
            artifact["metadata"]["invocation_id"] = self._ids[id]
            path.write_text(json.dumps(artifact))
        for old, new in self._ids.items():
            log = log.replace(old, new)
        (folder / "logs/dbt.log").write_text(log)
        for file in self.without:
            (folder / file).unlink()
        self.status = int((folder / "status").read_text())
        return folder

    def ingest(self, *arguments):
        return tablewatch("dbt", "ingest", "feed/target", "--json", *arguments)

    def __call__(self, name, *arguments):
        self.lay_out(name)
        return self.ingest("--exit-status", self.status, *arguments)

    def kinds(self, *names):
        return [" ".join(self(name).kinds) for name in names]


def _last_id(log):
    return [line for line in log.splitlines() if line.startswith("=" * 30)][-1].split()[3]


@pytest.fixture
def logged(laptop, copies):
    return Pipeline(copies)


@pytest.fixture(params=["with the log", "without"])
def pipeline(logged, request):
    logged.without = ["logs/dbt.log"] * (request.param == "without")
    return logged


UNPROVEN = {
    "duplicate": ["compile", "docs", "show", "excluded", "sample", "empty", "nothing selected"],
    "bad amounts": ["clone", "empty", "sample", "operation", "selection"],
}


@pytest.mark.parametrize(("failure", "name"), [(f, n) for f in UNPROVEN for n in UNPROVEN[f]])
def test_a_pass_that_did_not_try_what_failed_ends_nothing(logged, failure, name):
    assert logged.kinds(failure, name, "build") == ["failure", "", "resolved"]


def test_a_command_that_writes_no_results_changes_nothing(pipeline):
    assert pipeline.kinds("duplicate", "ls") == ["failure", ""]


def test_a_test_of_a_table_that_was_left_empty_ends_nothing(pipeline):
    assert pipeline.kinds("duplicate", "empty run", "test") == ["failure", "", ""]
    assert pipeline.kinds("excluded", "test") == ["", "resolved"]


def test_a_test_that_was_deferred_to_another_environment_ends_nothing(pipeline):
    assert pipeline.kinds("duplicate prod", "deferred", "build prod") == ["failure", "", "resolved"]


def test_a_failed_full_refresh_is_not_ended_by_an_increment(pipeline):
    assert pipeline.kinds("bad refresh", "increment", "refresh") == ["failure", "", "resolved"]


@pytest.mark.parametrize("cure", ["retry", "backfill", "build"])
def test_a_failed_batch_is_ended_only_by_building_that_batch(logged, cure):
    (message,) = logged("bad batch").messages
    assert f"1 batch between {TODAY - timedelta(3)} 00:00 UTC" in message["text"]
    assert logged.kinds("latest batches", "other batches", cure) == ["", "", "resolved"]


def test_real_error_text_reaches_the_events_only_as_its_class(logged):
    ran = logged("bad amounts")
    assert VALUE in ran.messages[0]["text"]
    assert VALUE not in json.dumps(ran.json["dbt_events"])


@pytest.mark.parametrize("without", [[], ["logs/dbt.log"], ["logs/dbt.log", "profiles.yml"]])
def test_a_named_target_and_the_same_one_by_default_are_one_environment(logged, without):
    logged.without = without
    assert logged.kinds("duplicate", "build prod", "build named") == ["failure", "", "resolved"]
    assert logged.kinds("duplicate prod", "build", "build prod") == ["failure", "", "resolved"]
    assert logged.kinds("duplicate", "build") == ["failure", "resolved"]


@pytest.mark.parametrize(
    ("broken", "good"),
    [
        ("clean broken", "build"),
        ("clean broken", "build named"),
        ("broken prod", "build prod"),
        ("misspelt", "build prod"),
    ],
)
def test_a_project_that_breaks_before_it_writes_anything_alerts_until_it_builds(
    pipeline, broken, good
):
    ran = pipeline(broken)
    assert not Path("feed/target").exists()
    assert (ran.status, ran.kinds) == (1, ["failure"])
    assert "failed before any node ran" in ran.messages[0]["text"]
    assert pipeline.kinds(broken, good, good) == ["", "resolved", ""]


def test_the_log_tells_what_broke_where_and_why_even_without_the_exit_status(logged):
    logged.lay_out("broken prod")
    (message,) = logged.ingest().messages
    assert "dbt feed, prod: dbt build failing" in message["title"]
    assert "cause: a node refers to one that does not exist" in message["text"]
    assert logged.ingest().json["dbt_events"] == []
    assert logged.kinds("build", "build prod") == ["", "resolved"]


def test_results_of_another_target_in_the_folder_do_not_hide_or_misplace_a_breakage(pipeline):
    pipeline("clean gone and stale")
    assert "failed before any node ran" in pipeline("broken over results").messages[0]["text"]
    assert pipeline("build prod").kinds[-1] == "resolved"


@pytest.mark.parametrize(
    "other", ["docs", "compile", "empty", "clone", "operation", "nothing selected", "clean fresh"]
)
def test_only_the_same_job_ends_a_breakage(pipeline, other):
    assert pipeline.kinds("clean broken", other, "clean broken", other) == ["failure", "", "", ""]
    assert pipeline("build").kinds == ["resolved"]


def test_a_part_of_a_build_does_not_end_the_breakage_of_a_whole_one(pipeline):
    kinds = pipeline.kinds("build", "clean broken", "selection", "build")
    assert kinds == ["", "failure", "", "resolved"]


def test_one_job_name_for_several_commands_still_gives_one_failure(pipeline):
    night = ["clean broken", "docs"]
    kinds = [pipeline(name, "--job", "nightly").kinds for name in ["build", *night * 2, "build"]]
    assert kinds == [[], ["failure"], [], [], [], ["resolved"]]


def test_broken_docs_are_not_ended_by_a_build_and_do_not_hide_a_broken_one(logged):
    assert logged.kinds("broken docs", "build", "clean broken") == ["failure", "", "failure"]
    assert "dbt build recovered" in logged("build").messages[-1]["title"]
    assert "dbt docs generate recovered" in logged("docs").messages[-1]["title"]


def test_a_source_whose_query_fails_is_named(pipeline):
    (message,) = pipeline("clean vendor gone").messages
    assert "raw.vendor failing" in message["title"]
    assert pipeline.ingest("--exit-status", 1).messages == []
    assert pipeline("clean fresh").kinds == ["resolved"]


@pytest.mark.parametrize("name", ["clean two selected", "clean gone and stale"])
def test_the_log_tells_a_failed_source_from_one_that_was_not_selected(logged, name):
    (message,) = logged(name).messages
    assert "raw.vendor: the source's freshness could not be checked; cause: a t" in message["text"]
    assert ("raw.archive" in message["text"]) == (name == "clean gone and stale")


def test_without_the_log_the_jobs_alert_names_the_sources_that_may_have_failed(logged):
    logged.without = ["logs/dbt.log"]
    (message,) = logged("clean two selected").messages
    assert "no freshness was reported for raw.vendor, raw.archive" in message["text"]
    assert logged("clean fresh").kinds == ["resolved"]


@pytest.mark.parametrize("built", [[], ["build", "build prod"]])
def test_source_freshness_is_kept_apart_by_its_target(pipeline, built):
    pipeline.kinds(*built)
    kinds = pipeline.kinds("clean vendor gone prod", "clean fresh", "build", "build prod")
    assert kinds == ["failure", "", "", ""]
    assert pipeline("clean fresh prod").kinds == ["resolved"]


@pytest.fixture
def job(dbt, cloud, logged):
    """Finishes a dbt Cloud run with these steps, and collects it."""
    dbt.configure(cloud)

    def step(name):
        folder = logged.lay_out(name)
        command = f"Invoke dbt with `{dict(SCRIPT)[name]}`"
        return Step(command, files(folder / "target"), ERROR if logged.status else SUCCESS)

    def job(*steps, **fields):
        minutes = 10 * len(cloud.runs)
        steps = [step(each) if isinstance(each, str) else each for each in steps]
        cloud.finish(at(minutes + 1), *steps, **fields)
        return dbt.collect(minutes + 10)

    return job


@pytest.mark.parametrize(
    ("failure", "steps"),
    [
        ("duplicate", ["empty"]),
        ("duplicate", ["sample", "compile"]),
        ("duplicate", ["empty run", "test"]),
        ("bad amounts", ["clone"]),
        ("bad batch", ["latest batches", "other batches"]),
    ],
)
def test_in_dbt_cloud_too_a_pass_that_did_not_try_what_failed_ends_nothing(job, failure, steps):
    assert [job(failure).kinds, job(*steps, job=102).kinds] == [["failure"], []]
    assert job("build", "empty").kinds == ["resolved"]


def test_a_dbt_cloud_run_in_another_schema_ends_nothing(job):
    job("duplicate")
    assert job("build", trigger={"schema_override": "scratch"}).kinds == []
    assert job("build").kinds == ["resolved"]


def test_a_dbt_cloud_run_with_other_steps_ends_a_breakage_only_if_it_tried_them(job):
    skipped = Step("Invoke dbt with `dbt test`", status=CANCELLED)
    assert job("clean broken", skipped, status=ERROR).kinds == ["failure"]
    for name, kinds in (("operation", []), ("selection", []), ("build", ["resolved"])):
        assert job(name, trigger={"steps_override": [dict(SCRIPT)[name]]}).kinds == kinds


@pytest.mark.parametrize("name", ["clean vendor gone", "clean gone and stale"])
def test_dbt_cloud_names_a_failed_source_though_the_job_goes_on(job, name):
    (message,) = job(name, "build", status=SUCCESS).messages
    assert "raw.vendor: the source's freshness could not be checked" in message["text"]
    assert job("clean fresh", "build").kinds == ["resolved"]
