"""Reads messages and mailboxes, and splices headers. Knows nothing of models."""
