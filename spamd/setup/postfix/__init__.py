"""Connects Postfix to spamd, and disconnects it."""
