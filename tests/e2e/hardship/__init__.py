"""One cluster on ill-kept nodes, and what strangers and faults can do to it."""
