# Plivo takes over, Twilio gets only probes, and the traffic returns when it does.
name: Twilio is down for four hours
config: config/tidings.yaml

traffic:
  - {event_type: order.shipped, rate: 10000/h, for: 5h, data: {order_id: A-1042}}

faults:
  - {kind: down, provider: twilio, at: 30m, for: 4h}

expect: {delivered: 100%, duplicates: 0, dead_letters: 0, p99: 10s, cost: 550}
