"""A generated shop to try the product on."""
