"""The types of destination."""

from tablewatch.config.plugins import Plugins
from tablewatch.notify.channel import Channel

CHANNELS = Plugins[Channel](
    "destination type",
    "tablewatch.notify.channels",
    {
        "console": "console.Console",
        "email": "email.Email",
        "newrelic": "newrelic.NewRelic",
        "pagerduty": "pagerduty.PagerDuty",
        "slack": "slack.Slack",
        "teams": "teams.Teams",
        "webhook": "webhook.Webhook",
    },
)
