"""`spamd doctor`. No check teaches, changes a configuration or, unless asked, hands over a message."""
