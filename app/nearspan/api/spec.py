"""`python -m nearspan.api.spec > openapi/openapi.json` writes the OpenAPI document."""

import json

from nearspan.service.api.app import openapi

if __name__ == "__main__":
    print(json.dumps(openapi(), indent=2))
