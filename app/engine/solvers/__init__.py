"""The mathematics that algorithms are built from, and share."""
