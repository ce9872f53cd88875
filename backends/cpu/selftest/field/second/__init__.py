"""The half that was scored before any case was changed for it."""
