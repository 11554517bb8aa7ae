"""One list of tables, from the names that suites, watches and dbt have for them."""

from collections import defaultdict

from tablewatch.model.lineage import relation, split_relation
from tablewatch.report.contents.shapes import Table
from tablewatch.report.unit_record import UnitRecord


class Tables:
    def __init__(self, units: list[UnitRecord]) -> None:
        self.all: list[Table] = []
        self._places: dict[str, int] = {}
        self._catalogs = defaultdict[str, set[str]](set)
        for unit in units:
            checked = {series.key.table for series in unit.digest.trends.series}
            built = (name for lineage in unit.lineages for name in lineage.parents)
            names = (*unit.teams, *built, *map(unit.relation, checked))
            for catalog, name in map(split_relation, names):
                if catalog:
                    self._catalogs[name].add(catalog)
        for unit in units:
            self._add_lineage(unit)

    def place(self, unit: UnitRecord, name: str, spelling: str = "") -> int:
        """Of a relation. Lineage is in lower case, so a suite also gives its own `spelling`."""
        catalog, table = split_relation(name)
        if not catalog and (known := self._catalogs.get(table)):
            # A name with no catalog is that table in any, so take the one that there is.
            own, _ = split_relation(relation(unit.entry.catalog, ""))
            catalog = next(iter(known)) if len(known) == 1 else own if own in known else ""
        place = self._places.setdefault(f"{catalog}.{table}", len(self.all))
        if place == len(self.all):
            self.all.append(Table(table, catalog))
        if spelling:
            self.all[place].name = spelling
        return place

    def _add_lineage(self, unit: UnitRecord) -> None:
        for name, team in unit.teams.items():
            table = self.all[self.place(unit, name)]
            if team and team not in table.teams:
                table.teams.append(team)
        for lineage in unit.lineages:
            for name, parents in lineage.parents.items():
                place = self.place(unit, name)
                places = {*self.all[place].parents, *(self.place(unit, p) for p in parents)}
                self.all[place].parents = sorted(places - {place})
            for exposure, names in lineage.exposures.items():
                for table in (self.all[self.place(unit, name)] for name in names):
                    table.exposures = sorted({*table.exposures, exposure})
