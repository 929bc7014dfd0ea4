"""Nextpick: a self-hosted recommendation service."""
