# The config that the scenarios run against. A simulation sends nothing, so its credentials and prices are made up.

public_url: https://notify.example.com

providers:
  twilio: {type: twilio, account_sid: AC0, auth_token: none, from: "+15005550006", rate: 100/s, cost: 0.008}
  plivo: {type: plivo, auth_id: MA0, auth_token: none, from: "+15005550006", rate: 50/s, cost: 0.011}
  relay: {type: smtp, host: smtp.example.com, from: Acme <hi@example.com>, cost: 0.0001}

categories:
  security: {required: true}

workflows:
  order.shipped:
    template: order_shipped
    channels: [sms]
  invoice.ready:
    template: invoice_ready
    channels: [email]
  login.code:
    template: login_code
    category: security
    priority: critical
    channels: [sms, email]
    until: delivered
    within: 1m
    confirm_within: 15s
    expires_in: 5m

templates:
  order_shipped:
    sms: {body: "Order {{ order_id }} is on its way."}
  invoice_ready:
    email: {subject: Your invoice, text: "Invoice {{ number }} is ready."}
  login_code:
    sms: {body: "Your code is {{ code }}."}
    email: {subject: Your login code, text: "Your code is {{ code }}."}
