"""Models of wrong results that were reported in public, in two halves. docs/field-reports.md has the method."""
