# Retries ride the short outage out. Refused credentials make dead letters, which a replay then sends.
name: The only mail relay goes down, and later refuses its password
config: config/tidings.yaml

traffic:
  - {event_type: invoice.ready, rate: 1/s, for: 30m, data: {number: "2030-17"}}

faults:
  - {kind: down, provider: relay, at: 3m, for: 2m}
  - {kind: refusing, provider: relay, at: 15m, for: 5m}

replays:
  - {at: 28m, rate: 5/s}

expect: {delivered: 100%, duplicates: 0, dead_letters: 0}
