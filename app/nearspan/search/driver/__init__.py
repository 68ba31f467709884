"""Running the exact search from Python: options as arrays, threads, and second tries."""
