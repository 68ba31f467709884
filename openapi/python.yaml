# Settings for openapi-python-client.
project_name_override: nearspan-client
package_name_override: nearspan_client
literal_enums: true # "simplex", and not a class for each place where a family is named
docstrings_on_attributes: true
content_type_overrides:
  text/csv: application/octet-stream # a download is bytes in every format
