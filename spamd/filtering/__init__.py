"""Verdicts, actions and feedback: the one core that every interface calls."""
