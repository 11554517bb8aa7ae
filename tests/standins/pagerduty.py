"""PagerDuty's Events API v2."""

from tests.standins.server import Reply, StandIn

ROUTING_KEY = "0123456789abcdef0123456789abcdef"


class PagerDuty(StandIn):
    def __init__(self, calls_a_minute=120):
        super().__init__()
        self.events = []
        self.changes = []
        """Change events, which page nobody."""
        self.open = {}
        """The payloads of unresolved alerts, by their key."""
        self.acknowledged = set()
        """The keys of those that no longer escalate."""
        self.pages = 0
        """How often somebody was paged. An alert that is already open pages nobody again."""
        self._allowance = calls_a_minute

    def answer(self, request):
        if request.path not in ("/v2/enqueue", "/v2/change/enqueue"):
            return Reply(404)
        self._allowance -= 1
        if self._allowance < 0:
            return Reply(429)
        event = request.json
        if event.get("routing_key") != ROUTING_KEY:
            return Reply(400, "Invalid routing key")
        if "change" in request.path and 0 < len(event["payload"]["summary"]) <= 1024:
            self.changes.append(event)
            return Reply(202, {"status": "success"})
        if len(request.body) > 512_000 or not _valid(event):
            return Reply(400, {"status": "invalid event", "message": "Event object is invalid"})
        self.events.append(event)
        action, key = event["event_action"], event["dedup_key"]
        if action == "trigger":
            self.pages += key not in self.open
            self.open[key] = event["payload"]
        elif action == "resolve":
            self.open.pop(key, None)
            self.acknowledged.discard(key)
        elif key in self.open:
            self.acknowledged.add(key)
        return Reply(202, {"status": "success", "dedup_key": event["dedup_key"]})


def _valid(event):
    if not 0 < len(event.get("dedup_key", "")) <= 255:
        return False
    payload = event.get("payload", {})
    return event.get("event_action") in ("acknowledge", "resolve") or (
        event.get("event_action") == "trigger"
        and 0 < len(payload.get("summary", "")) <= 1024
        and payload.get("source")
        and payload.get("severity") in ("critical", "error", "warning", "info")
    )
