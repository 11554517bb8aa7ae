"""A table that is loaded by a habit, and the messages that runs give about it."""

from datetime import UTC, datetime, timedelta
from random import Random

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
MONDAY = datetime(2026, 3, 9, tzinfo=UTC)

LATE, RECOVERED = "Late loads: silver.sales failing (suite)", "silver.sales recovered (suite)"
ODD = "Unusual volume: silver.sales failing (suite)"

COLUMNS = {
    "id": "{first} + range",
    "amount": "(10 + hash(range, '{at}') % 4000 / 100)::DOUBLE",
    "country": "['DE', 'FR', 'US', 'US'][(hash('c', range, '{at}') % 4)::INT + 1]",
    "region": "['north', 'south', 'east'][(hash('r', range, '{at}') % 3)::INT + 1]",
    "email": "CASE WHEN hash('e', range, '{at}') % 100 > 0 THEN 'u' || range END",
    "order_month": "month(TIMESTAMP '{at}')",
}
TIMES = {
    "load time": {"loaded_at": "TIMESTAMP '{at}'"},
    "event time": {"sold": "DATE '{day}' - INTERVAL (1 + range * 86399 // {rows}) SECOND"},
    "date": {"order_date": "DATE '{day}' - 1"},
    "none": {},
}


class Feed:
    """Loaded each night at about 02:00, with fewer rows at weekends. Day 0 is `MONDAY`."""

    def __init__(self, laptop, time="load time", past_days=28, is_rebuilt=False):
        self.laptop, self.time, self.is_rebuilt = laptop, time, is_rebuilt
        self.rng, self.first, self.last = Random(1), 0, None
        laptop.sql(";".join(self._load(day) for day in range(-past_days, 0)))

    def suite(self, text="auto: silver.*", every="1h"):
        self.laptop.write("suite.yml", f"every: {every}\n{text}")
        return self

    def load(self, day, **how):
        self.laptop.sql(self._load(day, **how))

    def run(self, day, hour=6, statuses=(0, 1)):
        self.last = self.laptop.check(now=MONDAY + day * DAY + hour * HOUR)
        assert self.last.status in statuses, self.last.stdout + self.last.stderr
        return [message["title"].removeprefix("[DEV] ") for message in self.last.messages]

    def live(self, days, hours=(6,), **how):
        """Loads and runs each day. Gives each message's title, with its day."""
        told = []
        for day in days:
            self.load(day, **how)
            told += [(day, title) for hour in hours for title in self.run(day, hour)]
        return told

    def summary(self, kind):
        return self.last.result(kind)["details"]["summary"]

    def _load(self, day, share=1, hour=None, where="TRUE", **spoilt):
        midnight = MONDAY + day * DAY
        at = midnight + (hour or 2 + self.rng.random() / 2) * HOUR
        usual = 1000 if self.is_rebuilt else (400 if day % 7 > 4 else 1000) + self.rng.randrange(60)
        words = {"at": f"{at:%F %T}", "day": f"{at:%F}", "rows": int(usual * share)}
        columns = (
            f"{sql.format(first=self.first, **words)} AS {name}"
            for name, sql in (COLUMNS | TIMES[self.time]).items()
        )
        self.first += words["rows"] * (not self.is_rebuilt)
        changes = ", ".join(f"{sql} AS {name}" for name, sql in {"id": "id", **spoilt}.items())
        rows = f"(SELECT {', '.join(columns)} FROM range({words['rows']}))"
        select = f"SELECT * REPLACE ({changes}) FROM {rows} WHERE {where}"
        return (
            f"CREATE TABLE IF NOT EXISTS silver.sales AS {select} LIMIT 0;"
            + "DELETE FROM silver.sales;" * self.is_rebuilt
            + f"INSERT INTO silver.sales {select}"
        )
