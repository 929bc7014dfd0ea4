"""HTTP only: routes, keys and error answers."""
