"""Thin routes over plain functions. One that waits for the database is `def`, and so runs in a thread."""
