# What `tidings dev` runs. It adds a provider for each sandbox vendor.

channels:
  sms: {providers: [twilio, plivo, messagebird, vonage]}
  whatsapp: {providers: [whatsapp_cloud, twilio]}
  email: {providers: [smtp]}

categories:
  security: {required: true}
  marketing: {}

workflows:
  payment.cleared:
    template: payment_cleared_v3
    channels: [push, sms, email, webhook]
    mode: parallel
  login.code:
    category: security
    template: login_code
    channels: [whatsapp, sms, voice]
    until: delivered
    within: 2m
    confirm_within: 20s
    priority: critical
    expires_in: 5m
    supersede: true
    sensitive: true

templates:
  payment_cleared_v3:
    push: {title: Payment cleared, body: "Order {{ order_id }} is paid."}
    sms: {body: "Order {{ order_id }} is paid."}
    email:
      subject: "Order {{ order_id }}"
      html: "<p>Thanks, {{ recipient.name | default('and welcome') }}.</p><p>Order {{ order_id }} is paid.</p>"
  login_code:
    whatsapp: {template: login_code, parameters: ["{{ code }}"], button: "{{ code }}"}
    sms: {body: "Your code is {{ code }}."}
    voice: {say: "Your code is {{ code }}.", acknowledge: Press any key when you have it.}
    email: {subject: Your login code, text: "Your code is {{ code }}."}
