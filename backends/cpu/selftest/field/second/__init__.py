"""The sample that was collected beside the first, and scored before any case was changed for it."""
