"""Tables of text and numbers: delimited text, workbooks, JSON and Parquet."""
