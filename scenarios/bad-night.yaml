# A lost reply costs no duplicate while its receipt comes. A crash can repeat only the calls in flight.
name: A brownout, lost replies, a crash and a database restart
config: config/tidings.yaml

traffic:
  - {event_type: order.shipped, rate: 2/s, for: 20m, data: {order_id: A-1042}}

faults:
  - {kind: down, provider: twilio, at: 2m, for: 3m, share: 30%}
  - {kind: losing_replies, provider: twilio, at: 7m, for: 3m, share: 20%}
  - {kind: crash, at: 12m, for: 20s}
  - {kind: database_down, at: 16m, for: 30s}

expect: {delivered: 100%, duplicates: 5, dead_letters: 0, p99: 2m}
