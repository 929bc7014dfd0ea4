"""Offline evaluation: split the events, fit to one part, and ask the serving ranker about the other."""
