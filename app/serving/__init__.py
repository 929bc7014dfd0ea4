"""Keeps a process's view of the site current, and answers from it."""
