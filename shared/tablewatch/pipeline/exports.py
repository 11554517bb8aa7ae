"""What follows a commit: copies that keep their own cursors and never hold up an alert."""

from functools import partial

from tablewatch.model.log import HISTORY, Cursor, QueueItem, UnitId
from tablewatch.model.units import RESULTS, Export, ExportBatch, Unit
from tablewatch.store.base import Store
from tablewatch.store.formats import check_integrity, reading
from tablewatch.store.history import Filed, day_of
from tablewatch.store.journal import Journal, slug

ENTRY = "entry"


def exports_of(unit: Unit, store: Store) -> list[Export]:
    """Every unit's history, then the unit's own exports."""

    def archive(kind: str, batch: ExportBatch) -> None:
        filed = Filed(day_of(batch.time), slug(unit.id), batch.number)
        store.write_blob(filed.key(kind), batch.data)

    kept = zip(HISTORY, (RESULTS, ENTRY), strict=True)
    return [*(Export(kind, blob, partial(archive, kind)) for kind, blob in kept), *unit.exports()]


def export_item(
    journal: Journal, unit: UnitId, export: Export, item: QueueItem, cursor: Cursor
) -> Cursor:
    """Send the item that follows `cursor`, and give the cursor after it."""

    def advance(position: int) -> None:
        journal.advance(unit, export.name, Cursor(cursor.number, position))

    data = journal.store.read_blob(item.blob)
    with reading(journal.store.location(item.blob)):
        check_integrity(data)
    export.send(ExportBatch(item.number, item.time, data, cursor.position, advance))
    journal.advance(unit, export.name, done := Cursor(item.number))
    return done
