"""Reading what people write: text, numbers, YAML and tables."""
