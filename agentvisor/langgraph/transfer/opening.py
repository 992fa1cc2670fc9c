"""Choosing the reader for a database, by its location."""

from agentvisor.langgraph.transfer.source import SaverSource


def open_source(location: str) -> SaverSource:
    if location.startswith(("postgres://", "postgresql://")):
        from agentvisor.langgraph.transfer.postgres import PostgresSource

        return PostgresSource(location)
    from agentvisor.langgraph.transfer.sqlite import SqliteSource, path_of

    return SqliteSource(path_of(location))
