"""Labels and rules as people write and read them."""
