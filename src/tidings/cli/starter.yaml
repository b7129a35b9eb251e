# Tidings' config. `tidings check` checks it, and `tidings schema` prints a schema for your editor.
# In a value, ${NAME} reads the environment and {file: path} reads a file beside this one.

# public_url: https://notify.example.com   # where vendors send delivery receipts
# default_region: US                       # for phone numbers typed without a country code

providers:                                 # tried in this order; each takes rate, concurrency and timeout
  hooks:
    type: webhook
    # allow_networks: [10.0.0.0/8]         # addresses that are not public are refused unless listed
  # apple: {type: apns, team_id: TEAMID1234, key_id: KEYID12345, key: {file: AuthKey.p8}, topic: com.example.app}
  # google: {type: fcm, service_account: {file: firebase.json}}
  # twilio: {type: twilio, account_sid: "${TWILIO_SID}", auth_token: "${TWILIO_TOKEN}", from: "+15005550006"}
  # relay:
  #   type: smtp
  #   host: smtp.example.com
  #   username: ${SMTP_USER}
  #   password: ${SMTP_PASSWORD}
  #   from: Acme <hi@example.com>

workflows:                                 # one for each event_type that you send
  payment.cleared:
    template: payment_cleared
    channels: [webhook]                    # add push, sms and email once they have providers
    mode: parallel                         # or fallback: the next channel only when one fails

templates:                                 # Jinja; the keys of `data` are variables, beside `recipient`
  payment_cleared:
    push: {title: Payment cleared, body: "Order {{ order_id }} is paid."}
    sms: {body: "Order {{ order_id }} is paid."}
    email: {subject: "Order {{ order_id }}", html: "<p>Order {{ order_id }} is paid.</p>"}
