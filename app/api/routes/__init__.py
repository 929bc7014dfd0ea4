"""Thin routes over plain functions.

Those for the web app are `async`, take what `direct.py` can give, and answer with a `Response`. An admin's that
waits for the database is `def`, and so runs in a thread.
"""
