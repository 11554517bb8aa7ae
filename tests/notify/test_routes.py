from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from tablewatch.config.matching import Match
from tablewatch.config.settings import Route, Settings
from tablewatch.model.findings import Severity
from tablewatch.notify.routes import Router
from tablewatch.oncall.subjects import Subject, matches
from tests.notify.world import failing, passing

TEAMS = """
    destinations: {pay: {type: console}, pager: {type: console}, team: {type: console}}
    routes:
      - {match: {team: payments}, to: pay, mentions: "@here"}
      - {match: {table: ["gold.*", "odd[1]"], severity: critical}, to: [pager]}
    default: team
"""


def subjects(messages):
    return [line.subject for message in messages for line in message.lines]


def test_every_matching_route_applies_and_the_default_takes_the_rest(world):
    world.configure(TEAMS)
    mild = failing("gold.mild", severity=Severity.WARNING)
    world.run(failing("gold.a", team="Payments"), failing("odd[1]"), failing("b"), mild)
    assert subjects(world.take("pay")) == ["gold.a"]
    assert subjects(world.take("pager")) == ["gold.a", "odd[1]"]
    assert subjects(world.take()) == ["b", "gold.mild"]


def test_a_recovery_goes_to_whoever_was_told_and_to_no_one_else(world):
    world.configure(TEAMS)
    world.run(failing("a", team="Payments"))
    world.configure(TEAMS.replace("to: pay", "to: pager"))
    world.run(passing("a", team="Payments"))
    assert world.titles("pay") == ["row_count: a failing", "a recovered"]
    assert not world.inbox


def test_people_are_mentioned_only_for_news_of_their_own(world):
    world.configure(TEAMS)
    a, b = (failing(table, team="Payments", ping=(f"@{table}",)) for table in "ab")
    world.run(a)
    world.run(a, b)
    world.run(a, passing("b"))
    world.run(a, minutes=300)
    handles = [[mention.handle for mention in message.mentions] for message in world.take("pay")]
    assert handles == [["here", "a"], ["here", "b"], [], [], []]


WORDS = st.sampled_from(["a", "B", "ab"])
GLOBS = st.none() | st.lists(WORDS | st.sampled_from(["*", "a*", "?"]), max_size=2)
MATCHES = st.lists(st.builds(Match, team=GLOBS, table=GLOBS), max_size=4)


@given(MATCHES, MATCHES, st.lists(st.tuples(st.none() | WORDS, WORDS), min_size=1))
def test_the_router_agrees_with_trying_each_rule_in_turn(rules, silences, pairs):
    routes = [Route(match=to_builtins(match), to=str(n)) for n, match in enumerate(rules)]
    router = Router(Settings(routes=routes, default="rest"), silences)
    for team, table in pairs:
        subject = Subject("dev", "checks", "lake", None, team, table)
        routing = router.route(subject)
        assert list(routing.to) == ([r.to for r in routes if matches(r.match, subject)] or ["rest"])
        assert routing.silenced == any(matches(match, subject) for match in silences)
