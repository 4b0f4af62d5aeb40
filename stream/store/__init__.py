"""The one owner of the DuckDB file: what it keeps, how it appends, and its upkeep."""
