"""What can be set, and how the settings file is read."""
