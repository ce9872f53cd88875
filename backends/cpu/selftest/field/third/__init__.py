"""The sample that was kept sealed until the cases were frozen and scored on it."""
