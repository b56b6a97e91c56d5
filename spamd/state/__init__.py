"""The state folder, and durable files in it."""
