"""SQL tables and queries, and the files beside them."""
