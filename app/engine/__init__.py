"""The mathematics: events in, ranked indexes out. No SQL, HTTP or settings."""
