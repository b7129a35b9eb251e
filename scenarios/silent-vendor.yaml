# No call fails, so only `confirm_within` can move these codes: to Plivo, and when that goes down too, to email.
name: Twilio accepts login codes and delivers none
config: config/tidings.yaml

traffic:
  - {event_type: login.code, rate: 1/s, for: 30m, data: {code: "482193"}}

faults:
  - {kind: swallowing, provider: twilio, at: 5m, for: 20m}
  - {kind: down, provider: plivo, at: 15m, for: 5m}

expect: {delivered: 100%, dead_letters: 0, p99: 1m}
