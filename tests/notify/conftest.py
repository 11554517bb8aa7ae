import pytest

from tests.notify.world import World
from tests.standins.mail import Ses
from tests.standins.newrelic import NewRelic
from tests.standins.pagerduty import PagerDuty
from tests.standins.server import StandIn
from tests.standins.slack import Slack
from tests.standins.teams import Teams


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def _serving(kind, name):
    @pytest.fixture(name=name)
    def served():
        with kind() as stand_in:
            yield stand_in

    return served


slack = _serving(Slack, "slack")
teams = _serving(Teams, "teams")
ses = _serving(Ses, "ses")
newrelic = _serving(NewRelic, "newrelic")
pagerduty = _serving(PagerDuty, "pagerduty")
receiver = _serving(StandIn, "receiver")
