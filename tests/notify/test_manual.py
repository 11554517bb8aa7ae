"""The examples in docs/alerts.md and docs/destinations.md work as they are written."""

import re
from pathlib import Path

import pytest

from tablewatch.notify.destinations import channels
from tests.notify.world import failing

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "alerts.md").read_text() + (DOCS / "destinations.md").read_text()


def examples(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)


@pytest.mark.parametrize("settings", examples("yaml"), ids=lambda text: str(len(text)))
def test_the_settings_are_valid(world, settings):
    world.configure(settings)
    assert channels(world.settings)


def test_the_verifier_accepts_only_what_was_signed(world, receiver):
    world.configure(f"destinations: {{hook: {{type: webhook, url: '{receiver.url}'}}}}", hook="key")
    world.run(failing("a"))
    (request,), defined = receiver.requests, {}
    exec(examples("python")[0], defined)
    assert defined["is_genuine"](request.headers, request.body, "key")
    assert not defined["is_genuine"](request.headers, request.body + b" ", "key")
