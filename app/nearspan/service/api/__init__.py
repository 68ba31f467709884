"""The HTTP service: a module for each resource, with errors and access in one place each."""
