"""Training on a Spark cluster. Only `limits` can be imported without the `spark` extra."""
