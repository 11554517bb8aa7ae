# Small, so that many of dbt's commands and flags can be tried on it. Its data is in `raw.feed`.
name: feed
profile: feed_profile
flags:
  send_anonymous_usage_stats: false
