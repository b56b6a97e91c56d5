# spamd's settings. Each has a default; a commented line shows it, or an example where there is none.
# docs/settings.md is the reference. After a change: systemctl reload spamd-filter

state_dir: /var/lib/spamd-filter
# workers: 2

# Your own domains, so that forgeries and look-alikes of them are seen.
# site:
#   domains: [example.org]

# Several hosts share their lessons through PostgreSQL. Without this they are kept in SQLite, in state_dir.
# database: postgresql://spamd@db.example.org/spamd

# To try spamd beside another filter: it then adds only X-Spam-Shadow, and changes no delivery.
# shadow: true

smtp:
  listen: 127.0.0.1:10025
  next_hop: 127.0.0.1:10026
  mode: after-queue   # or before-queue; 'spamd setup postfix --mode' changes it

# For 'spamd setup postfix --mode milter', and for watching outgoing mail, for which 'setup' adds it.
# milter:
#   listen: 127.0.0.1:10027

spamc:
  listen: /run/spamd-filter/spamc.sock

reports:
  spool: /var/spool/spamd-filter   # where Dovecot's hook leaves reports
  # trusted_logins: [vmail]   # the account that all virtual users share

# users:
#   default_domain: example.org   # makes the login ann and ann@example.org one user

# The web page, /metrics and /healthz. Set its password with 'spamd password'.
# web:
#   listen: 127.0.0.1:8025

# scoring:
#   threshold: 5.0

# Spam is tagged with headers. From these scores upwards, more happens to it.
# actions:
#   plus_address_at: 5
#   plus_domains: [example.org]
#   quarantine_at: 10

# Tells users of their held mail each day. It needs site.domains and web.listen too.
# digest:
#   enabled: true
#   url: https://spam.example.org

# Never flagged or diverted.
# exempt:
#   recipients: [postmaster, abuse]
#   clients: [192.0.2.0/24]

# spamd checks SPF, DKIM and DMARC itself. docs/dns.md has lines for the common DNS lists, and their terms.
# dns:
#   servers: ["127.0.0.1:53"]   # unset: the system's
#   relays: [192.0.2.25]   # a backup MX or gateway that passes mail on to this host

# lists:
#   block: [pest@example.net, spam.example]
#   allow: [bank.example]   # only if SPF or DKIM proves the domain
#   authserv_ids: [mx.example.org]

# Points of your own; docs/rules.md has the rest.
# rules:
#   gateway_says_spam:
#     earlier_filter: spam
#     points: 6
#   link_shortened: off   # a built-in signal
