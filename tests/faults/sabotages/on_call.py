"""Breaks silences and acknowledgements."""

from contextlib import suppress

import pytest

from tablewatch.model.errors import Failure
from tablewatch.notify import notifier
from tablewatch.notify.delivering import reactions
from tablewatch.notify.delivering.sending import Sending
from tablewatch.notify.destinations import BoundPager
from tablewatch.oncall import silences
from tablewatch.oncall.acknowledgements import Acknowledgement, Acknowledgements
from tests.faults import scenarios
from tests.faults.sabotages import breaks


@breaks("news was late", scenarios.silences)
def a_silence_starts_when_it_is_added(patch):
    patch.setattr(notifier, "active_silences", silences.unexpired_silences)


@breaks("sent during a silence", scenarios.silences)
def next_months_silence_deletes_todays(patch):
    def at_that_time(store, *arguments):
        with pytest.MonkeyPatch.context() as clock:
            clock.setattr(store, "clock", arguments[-1].timestamp)
            silences.add_silence(store, *arguments)

    patch.setattr("tests.faults.simulation.add_silence", at_that_time)


@breaks("reminded of what is acknowledged", scenarios.acknowledgements)
def acknowledgements_are_ignored(patch):
    patch.setattr(Acknowledgements, "holding", lambda *_: None)


@breaks("reminded of what is acknowledged", scenarios.acknowledgements)
def reactions_are_ignored(patch):
    patch.setattr(reactions, "acknowledge", lambda *_: None)


@breaks("nobody is paged for what is not acknowledged", scenarios.acknowledgements)
def an_acknowledgement_covers_the_whole_unit(patch):
    def any_of_them(acknowledgements, incident):
        return next((each[0] for each in acknowledgements._by_incident.values()), None)

    patch.setattr(Acknowledgements, "holding", any_of_them)


@breaks("nobody is paged for what is not acknowledged", scenarios.acknowledgements)
def an_acknowledged_error_covers_the_failure_after_it(patch):
    patch.setattr(Acknowledgement, "holds_for", lambda *_: True)


@breaks("nobody is paged for what is not acknowledged", scenarios.acknowledgements)
def news_joins_an_acknowledged_alert(patch):
    patch.setattr("tablewatch.notify.delivering.sending.needs_new_page", lambda *_: False)


@breaks("the pager was not told of an acknowledgement", scenarios.acknowledgements)
def telling_the_pager_gets_one_try(patch):
    acknowledge = BoundPager.acknowledge

    def hoping(*arguments):
        with suppress(Failure):
            acknowledge(*arguments)

    patch.setattr(BoundPager, "acknowledge", hoping)


@breaks("a message was not marked as ended", scenarios.acknowledgements)
def an_edit_gets_one_try(patch):
    edit = Sending._edit

    def hoping(*arguments):
        with suppress(Failure):
            edit(*arguments)

    patch.setattr(Sending, "_edit", hoping)
