"""The lesson log, which is the only stored truth, and the replay that derives the model from it."""
