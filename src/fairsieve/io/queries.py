"""A SQL query's rows. The address, with its credentials, comes from the environment."""

import os
from typing import Any

import pandas as pd

from fairsieve.errors import InputError
from fairsieve.io.dtypes import plain_frame
from fairsieve.io.header import require_distinct

_READ_ONLY = {
    "postgresql": "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
    "sqlite": "PRAGMA query_only = ON",
}
"""The statement that makes a session read-only. Other databases are only rolled back."""


def fetch_query(query: str, url_variable: str) -> bytes:
    """Run a query, and return its rows as the bytes of a Parquet file."""
    import sqlalchemy

    if not (address := os.environ.get(url_variable)):
        raise InputError(f"the variable {url_variable} is not set. Set it to the database's URL.")
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"{url_variable} is not a URL such as postgresql+psycopg://…") from None
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            if statement := _READ_ONLY.get(connection.dialect.name):
                connection.exec_driver_sql(statement)
                connection.commit()
            result = connection.exec_driver_sql(query, execution_options={"no_parameters": True})
            names, rows = list(result.keys()), list(map(tuple, result))
    except (sqlalchemy.exc.SQLAlchemyError, ImportError, TypeError, ValueError) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        # A driver may take the password as an option, and quote an option that it refuses.
        options = (value for values in url.normalized_query.values() for value in values)
        secrets = filter(None, (url.password, url.username, *options))
        for secret in sorted(secrets, key=len, reverse=True):
            cause = cause.replace(secret, "***")
        raise InputError(
            f"its query failed ({cause}). Check the query and {url_variable}."
        ) from None
    require_distinct(names)
    frame = plain_frame(pd.DataFrame(rows, columns=names, dtype=object))
    others = [name for name in names if frame[name].dtype == object]
    texts = {name: frame[name].map(_as_text, na_action="ignore") for name in others}
    return frame.assign(**texts).to_parquet()


def _as_text(cell: Any) -> str:
    return cell.hex() if isinstance(cell, bytes | memoryview) else str(cell)
