"""What the catalog says of items, laid out for rules and for likeness."""
