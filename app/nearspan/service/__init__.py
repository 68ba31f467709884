"""The REST service: its routes, its jobs, its data directory and its console."""
