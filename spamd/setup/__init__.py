"""Wires spamd into Postfix, Dovecot and systemd, and tests the wiring."""
