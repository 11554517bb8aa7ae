"""The function that keeps a current report in the stack's bucket."""

import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from aws_lambda_powertools.utilities.typing import LambdaContext

from tablewatch.aws import client, explained
from tablewatch.lambdas.entry import Json, deadline, entry_point
from tablewatch.lambdas.host import Host
from tablewatch.report import refresh
from tablewatch.store.base import Conflict
from tablewatch.store.journal import Journal

_SECONDS_TO_RENDER = 120


def _work(host: Host, event: Json, context: LambdaContext) -> Json:
    upload, until = _keep if host.local else _upload, deadline(context, _SECONDS_TO_RENDER)
    try:
        with host.store.lease("report", context.get_remaining_time_in_millis() / 1000):
            journal, now = Journal(host.store), datetime.now(UTC)
            stack = os.environ.get("TABLEWATCH_STACK")
            return {"refreshed": refresh(journal, host.environment, now, upload, until, stack)}
    except Conflict:
        return {"refreshed": False}


def _upload(page: str) -> None:
    with explained("upload the report"):
        client("s3").put_object(
            Bucket=os.environ["TABLEWATCH_BUCKET"],
            Key="report/index.html",
            Body=page.encode(),
            ContentType="text/html; charset=utf-8",
            CacheControl="no-cache",
        )


def _keep(page: str) -> None:
    path = Path(tempfile.gettempdir(), "report.html")
    path.write_text(page, encoding="utf-8")
    print(f"wrote {path}")


handler = entry_point("report", _work)
