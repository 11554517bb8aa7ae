"""What the real channels and the dbt Cloud client reach when they make an HTTP request."""

import gzip
import json
from urllib.parse import urlsplit

import requests

from tests.faults.faults import DOWN, THROTTLED, faults
from tests.standins.dbt_cloud import TOKEN, DbtCloud
from tests.standins.server import Request
from tests.standins.slack import Slack

LONGEST_PAUSE = 400


class _ErrorStatus(Exception):
    pass


class Web:
    """In place of a `requests.Session`. The first part of an address's path names the service."""

    def __init__(self, recorder):
        self.dbt, self.slack = DbtCloud(), Slack()
        self.slack.token = TOKEN
        self._recorder = recorder

    def request(self, method, url, *, timeout, headers=None, params=None, data=None, **request):
        path = urlsplit(url).path
        service = path.split("/")[1]

        def ask_dbt():
            query = {name: str(v) for name, v in (params or {}).items() if v is not None}
            body = json.dumps(request["json"]).encode() if "json" in request else b""
            reply = self.dbt.answer(Request(method, path, query, headers, body))
            return _response(url, reply.status, json.dumps(reply.body).encode())

        def ask_slack():
            sent = request.get("json")
            call = Request(
                method, path[len("/slack") :], params, headers, json.dumps(sent).encode()
            )
            reply = self.slack.answer(call)
            if reply.body["ok"] and path.endswith("chat.postMessage"):
                is_first = sent["group"] and "thread_ts" not in sent
                self._recorder.received(
                    service, sent | {"ts": reply.body["ts"], "begins_thread": is_first}
                )
            elif reply.body["ok"] and path.endswith("chat.update"):
                self._recorder.edited_in_slack(sent)
            return _response(url, reply.status, json.dumps(reply.body).encode())

        def accept():
            text = gzip.decompress(data) if service == "relic" else data
            self._recorder.received(service, json.loads(text) if text else request["json"])
            return _response(url, 200)

        def failure(fault):
            if fault == THROTTLED:
                return _ErrorStatus(429, faults.random.choice([0, 5, LONGEST_PAUSE]))
            if fault == DOWN:
                return _ErrorStatus(faults.random.choice([503, 503, 401]), 0)
            error = requests.ReadTimeout()
            error.__cause__ = TimeoutError()
            return error

        if service in ("api", "graphql"):
            call = "dbt", "query dbt", path, ask_dbt
        elif service == "slack":
            point = {"chat.postMessage": "post", "chat.update": "edit"}.get(path.rpartition("/")[2])
            call = service, point or "get reactions", service, ask_slack
        else:
            point = "upload" if service == "relic" else "page" if "pager" in service else "send"
            call = service, point, service, accept
        try:
            return faults.call(*call, failure, time_limit=timeout[1])
        except _ErrorStatus as answer:
            response = _response(url, answer.args[0])
            response.headers["Retry-After"] = str(answer.args[1])
            return response


def _response(url, status, content=b"{}"):
    response = requests.Response()
    response.url, response.status_code, response.encoding = url, status, "utf-8"
    response.request = requests.PreparedRequest()
    response.request.prepare_headers({})
    response._content, response._content_consumed = content, True
    return response
