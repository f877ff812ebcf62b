"""GPUs, models, precisions and engine profiles."""
