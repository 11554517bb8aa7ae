"""Breaks the one incident that stands for a connection being down."""

from tablewatch.notify.delivering import outages as outage_delivery
from tablewatch.notify.delivering.outages import OutageDelivery
from tablewatch.oncall.outages import Outages
from tablewatch.pipeline import connections
from tablewatch.store import journal
from tests.faults import scenarios
from tests.faults.sabotages import breaks


@breaks("an outage was told for each unit", scenarios.a_shared_outage)
def outages_are_not_grouped(patch):
    patch.setattr(connections, "link_outages", lambda *_: None)


@breaks("lost outage for team", scenarios.a_shared_outage)
def only_the_first_units_routes_count(patch):
    catch_up = OutageDelivery.catch_up

    def for_the_first(delivery, outage, members):
        opened = delivery._outages.of(delivery._unit.name).open
        is_first = not opened or opened[0].finding.details["opened_by"] == str(
            delivery._context.unit
        )
        return catch_up(delivery, outage, members if is_first else [])

    patch.setattr(OutageDelivery, "catch_up", for_the_first)


@breaks("sent twice", scenarios.a_shared_outage)
def each_unit_tells_of_the_outage(patch):
    load = OutageDelivery._load

    def own_record(delivery):
        delivery._name = f"connections-{delivery._context.unit.name}/{delivery._destination.name}"
        load(delivery)

    patch.setattr(OutageDelivery, "_load", own_record)


@breaks("a return was told late", scenarios.a_shared_outage)
def a_return_waits_for_every_unit(patch):
    record_success = Outages.record_success

    def for_the_last(outages, connection, time):
        stopped = [head for head in journal.Journal(outages._store.memory).heads() if head.outages]
        return record_success(outages, connection, time) if len(stopped) < 2 else None

    patch.setattr(Outages, "record_success", for_the_last)


@breaks("a false outage or return")
def a_failed_run_counts_as_a_return(patch):
    patch.setattr(connections, "connections_reached", lambda *_: {"db"})


@breaks("a unit's own error was hidden by an outage", scenarios.a_shared_outage)
def an_error_stays_with_its_outage(patch):
    link = connections.link_outages

    def keeping(outages, entry, earlier):
        link(outages, entry, earlier)
        for finding in (incident.finding for incident in entry.open):
            if finding.key in earlier and (before := earlier[finding.key].finding).outage:
                finding.connection, finding.outage = before.connection, before.outage

    patch.setattr(connections, "link_outages", keeping)


@breaks("an outage never ended", scenarios.a_shared_outage)
def an_outage_outlasts_its_units(patch):
    patch.setattr(Outages, "record_unused", lambda *_: None)


@breaks("the pager is wrong", scenarios.a_shared_outage)
def a_removed_pager_keeps_an_outage(patch):
    patch.setattr(outage_delivery, "resolve_outages_at", lambda *_: None)
