"""Models of wrong results that were reported in public, in three samples. docs/field-reports.md has the method."""
