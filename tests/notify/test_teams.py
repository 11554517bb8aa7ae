import pytest

from tablewatch.model.errors import Failure, TransientError
from tablewatch.model.log import UnitId
from tests.notify.world import change, failing, passing
from tests.standins.server import Reply
from tests.standins.teams import formatted, shown

HOSTILE = "**bold** [click](https://example.com) _x_ {{DATE(2026-01-01T00:00:00Z)}} <at>All</at>"


@pytest.fixture(autouse=True)
def _configured(world, teams):
    settings = (
        "{destinations: {chat: {type: teams, rows: true}}, report_url: 'https://example.com/r'}"
    )
    world.configure(settings, chat=teams.webhook)
    teams.clock = world.store.clock
    yield
    assert teams.dropped == []


def test_a_failure_and_its_recovery_arrive_as_cards(world, teams):
    assert world.run(failing("a", runbook="https://example.com/book", team="Sales")) == {}
    world.run(passing("a"))
    failure, recovery = teams.cards
    assert shown(failure).startswith("[PROD] row_count: a failing (lake)\na 0 rows\n")
    assert "Team: Sales" in shown(failure)
    assert [action["title"] for action in failure["actions"]] == ["Runbook", "Report"]
    assert "a recovered" in shown(recovery)


def test_users_text_stays_text(world, teams):
    world.run(failing(HOSTILE, summary=HOSTILE, private=(HOSTILE,), team=HOSTILE, runbook=HOSTILE))
    world.watch([change(HOSTILE, {"a": "1"}, {"a": HOSTILE})], description=HOSTILE)
    assert [(HOSTILE in shown(card), formatted(card)) for card in teams.cards] == [(True, [])] * 2


@pytest.mark.parametrize("filler", ["x", '"', "\u20ac", "\N{FIRE}"])
def test_a_long_message_is_cut_to_fit(world, teams, filler):
    world.run(*(failing(f"t{n}", notes=(filler * 5000,) * (n % 30)) for n in range(50)))
    links = [failing(f"t{n}", "other", runbook=f"https://{n}/{filler * 1990}") for n in range(5)]
    world.run(*links)
    many, long_links = teams.cards
    assert f"... and {50 - shown(many).count('0 rows')} more" in shown(many)
    assert "5 tables failing" in shown(long_links)


def test_posts_over_its_limit_wait_instead_of_being_dropped(world, teams):
    units = [UnitId("checks", f"suite-{n}") for n in range(30)]
    troubles = [world.run(failing("a"), unit=unit, minutes=0.01) for unit in units]
    assert len(teams.cards) == 25
    assert 280 < troubles[25]["chat"].retry_after <= 300
    world.deliver(minutes=6)
    assert [world.deliver(unit) for unit in units] == [{}] * 30
    assert len(teams.cards) == 30


def test_throttling_is_retried(world, teams):
    teams.next(Reply(429, headers={"Retry-After": "30"}))
    assert isinstance(world.run(failing("a"))["chat"], TransientError)
    world.deliver(minutes=1)
    assert len(teams.cards) == 1


@pytest.mark.parametrize("fault", ["off", "moved", "new signature"])
def test_a_refusal_names_the_cure_and_keeps_the_message(world, teams, fault):
    teams.is_on = fault != "off"
    edit = {"moved": ("0123abcd", "9"), "new signature": ("stand-in", "old")}.get(fault, ("", ""))
    world.secrets["chat"] = teams.webhook.replace(*edit)
    refusal = world.run(failing("a"))["chat"]
    assert not isinstance(refusal, TransientError)
    assert "workflow is on" in refusal.cause
    assert "signature" not in refusal.cause + refusal.detail
    teams.is_on, world.secrets["chat"] = True, teams.webhook
    world.deliver()
    assert "0 rows" in shown(*teams.cards)


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        ("xoxb-123", "not a workflow's address"),
        ("https://example.webhook.office.com/webhookb2/abc", "retired Office 365 connector"),
        ("https://example.logic.azure.com/workflows/1/invoke?api-version=1", "has no `sig`"),
    ],
)
def test_a_probe_runs_no_workflow_and_finds_a_bad_address(world, teams, secret, cause):
    assert "only a test message" in world.probe("chat")
    world.secrets["chat"] = secret
    with pytest.raises(Failure, match=cause):
        world.probe("chat")
    assert teams.requests == []
