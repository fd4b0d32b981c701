"""Text inside DuckDB's SQL."""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"
