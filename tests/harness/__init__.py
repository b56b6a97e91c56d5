"""Private instances of spamd and of the servers around it, all on loopback."""
