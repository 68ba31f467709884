"""Only the command that prints the OpenAPI document. The routes are in `nearspan.service.api`."""
