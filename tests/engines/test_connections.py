"""Logging in, retrying, timing out and cancelling, through the real clients."""

import json
from functools import partial
from time import monotonic

import pytest

from tablewatch.model.errors import Failure, TransientError, Unauthorized
from tablewatch.warehouses import retries
from tablewatch.warehouses.errors import OutOfTime, QueryFailed
from tablewatch.warehouses.parallel import QueryPool
from tests.engines.standins.engine import CLOUDS, only
from tests.engines.standins.process import free_port

REMOTE = ("postgres", *CLOUDS)
SLOW = "SELECT 'slow'"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.01, 0.02))


def rotate(engine):
    getattr(engine, "service", engine).rotate()


def one(warehouse):
    return warehouse.query("SELECT 1")[0][0]


def slow_query(engine):
    if engine.name == "postgres":
        return "SELECT pg_sleep(60)"
    engine.service.hang_on = SLOW
    return SLOW


def was_stopped(engine):
    if engine.name == "postgres":
        return "canceling statement" in engine.log.read_text()
    return SLOW in engine.service.cancelled


@only(*REMOTE)
def test_a_statement_names_tablewatch_the_unit_and_the_run(engine, warehouse):
    one(warehouse)
    tag = engine.statements[-1] if engine.name == "postgres" else str(engine.service.tags[-1])
    assert all(word in tag.lower() for word in ("tablewatch", "daily", "orders", "run-1"))
    assert warehouse.usage.statements == 1
    assert warehouse.usage.seconds > 0


@only(*REMOTE)
def test_a_cached_secret_is_fetched_again_after_a_rotation(engine, site):
    cached, asked = json.dumps(engine.secret), []
    rotate(engine)

    def fetch(name, fresh):
        asked.append(fresh)
        return json.dumps(engine.secret) if fresh else cached

    with site.open(fetch) as warehouse:
        assert one(warehouse) == 1
    assert asked == [False, True]


@only(*CLOUDS)
def test_a_session_that_ends_during_a_run_is_replaced(engine, site, warehouse):
    one(warehouse)
    rotate(engine)
    site.set_secret(engine.secret)
    assert one(warehouse) == 1
    assert engine.service.logins == 2


@only(*REMOTE)
def test_a_refused_secret_is_named_not_shown_and_not_tried_by_every_thread(engine, site):
    revoked, asked = engine.secret, []
    rotate(engine)
    with site.open(lambda name, fresh: asked.append(fresh) or json.dumps(revoked)) as warehouse:
        for _ in range(3):
            with pytest.raises(
                Unauthorized, match=r"`lake` refused .*tablewatch/dev/lake"
            ) as caught:
                one(warehouse)
    assert asked == [False, True]
    assert max(revoked.values(), key=len) not in caught.value.cause + caught.value.detail


@only(*REMOTE)
def test_a_secret_of_the_wrong_shape_says_what_it_lacks(site):
    site.set_secret({"note": "hunter2"})
    with site.open() as warehouse, pytest.raises(Failure, match="needs a JSON field"):
        one(warehouse)


@only(*CLOUDS)
def test_a_busy_service_is_tried_again(engine, warehouse):
    engine.service.refusals = [429, 503]
    assert one(warehouse) == 1
    assert engine.statements == ["SELECT 1"]


@only(*CLOUDS)
def test_a_service_that_stays_down_fails_the_connection_not_the_query(engine, warehouse):
    engine.service.refusals = [503] * 100
    with pytest.raises(
        TransientError, match=r"`lake` is unavailable .* after 3 attempts"
    ) as caught:
        one(warehouse)
    assert not isinstance(caught.value, QueryFailed)
    assert len(engine.service.refusals) > 90


@only(*REMOTE)
def test_a_server_that_is_not_there_is_unavailable(engine, site):
    port = free_port()
    option = "endpoint" if engine.name == "bigquery" else "host"
    wrong = {"port": port} if engine.name == "postgres" else {option: f"http://127.0.0.1:{port}"}
    site.connect(**wrong)
    with site.open() as warehouse, pytest.raises(TransientError, match="`lake` is unavailable"):
        one(warehouse)


def test_a_bad_query_is_not_retried_and_its_words_stay_out_of_the_cause(warehouse):
    with pytest.raises(QueryFailed) as caught:
        warehouse.query("SELECT nonesuch")
    assert "nonesuch" in caught.value.detail.lower()
    assert "nonesuch" not in caught.value.cause.lower()
    assert one(warehouse) == 1


@only(*REMOTE)
def test_a_statement_is_stopped_at_the_timeout(engine, site):
    site.connect(timeout="1s")
    with site.open() as warehouse, pytest.raises(QueryFailed, match="`timeout` of 1s") as caught:
        warehouse.query(slow_query(engine))
    assert isinstance(caught.value, TransientError)
    assert was_stopped(engine)


@only(*REMOTE)
def test_a_statement_is_cancelled_in_the_warehouse_when_the_run_is_out_of_time(engine, warehouse):
    warehouse.log_in()
    started = monotonic()
    with QueryPool(warehouse, started + 2) as pool:
        pool.add("slow", partial(warehouse.query, slow_query(engine)))
        pool.add("quick", partial(one, warehouse))
        outcomes = dict(pool)
    assert outcomes["quick"] == 1
    assert isinstance(outcomes["slow"], OutOfTime)
    assert was_stopped(engine)
    with pytest.raises(QueryFailed, match="cancelled"):
        one(warehouse)


@only("snowflake", "bigquery")
def test_a_statement_over_the_size_limit_is_not_sent(engine, warehouse):
    with pytest.raises(QueryFailed, match="more than the 900,000"):
        warehouse.query(f"SELECT '{'x' * 900_000}'")
    assert engine.statements == []


def test_a_long_result_arrives_whole_and_may_be_left_early(engine, warehouse):
    engine.create("shop.many", {"n": "int"})
    engine.repeat("shop.many", {"n": "int"}, [1], 12_345)
    sql = f"SELECT n FROM {engine.path('shop.many')}"
    assert next(warehouse.stream(sql))[0] == 1
    assert sum(row[0] for row in warehouse.stream(sql)) == 12_345
    assert warehouse.usage.statements == 2
