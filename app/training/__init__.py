"""Jobs, the schedule, and the way from stored events to a live model."""
