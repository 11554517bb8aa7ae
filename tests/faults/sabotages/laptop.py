"""Breaks local runs, with and without `--send`."""

from tablewatch.api import session
from tablewatch.notify import direct
from tablewatch.notify.notifier import UnitDelivery
from tablewatch.pipeline import dispatch
from tests.faults import scenarios
from tests.faults.sabotages import breaks
from tests.faults.scheduler import Pool


@breaks("lost alert for everyone", scenarios.units_leave_the_config)
def a_unit_retired_without_send_is_never_sent(patch):
    patch.setattr(session, "agenda", lambda *arguments, sends: dispatch.agenda(*arguments))


@breaks("lost change for everyone")
def a_run_without_send_swallows_messages(patch):
    patch.setattr(UnitDelivery, "_before_first_owed", lambda work: work._queue[-1].number)


@breaks("sent without --send")
def every_command_sends(patch):
    chosen = session.Session._destinations

    def all_of_them(self):
        self.options.send = True
        return chosen(self)

    patch.setattr(session.Session, "_destinations", all_of_them)


@breaks("news was late", scenarios.a_destination_hangs)
def a_laptop_sends_in_turn(patch):
    patch.setattr(direct, "ThreadPoolExecutor", Pool)
