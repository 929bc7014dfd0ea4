"""One file for each part of the dashboard: its routes, and what its templates are given."""
