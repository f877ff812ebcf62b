"""The job to plan: its schema, forecasts and traces."""
