"""The savers that AgentVisor is measured against, each set up as its own documentation does."""

import uuid
from contextlib import closing
from typing import Any

import boto3
import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph_checkpoint_aws import DynamoDBSaver

from benchmarks.saver.contender import Contender
from benchmarks.saver.workloads import Workload
from benchmarks.support.lab import Lab
from benchmarks.support.meter import Meter


class Postgres(Contender):
    def __init__(self, lab: Lab, workload: Workload, *, delta: bool = False) -> None:
        database = f"bench_{uuid.uuid4().hex}"
        with psycopg.connect(lab.postgres, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")
        self._url = f"{lab.postgres}/{database}"
        saver = lab.enter_context(PostgresSaver.from_conn_string(self._url))
        saver.setup()
        name = "PostgresSaver, DeltaChannel" if delta else "PostgresSaver"
        super().__init__(name, workload, saver, delta=delta)

    def stored(self) -> int:
        """Tables and indexes, after Postgres's own compression and without its write-ahead log."""
        with psycopg.connect(self._url) as connection:
            query = "SELECT pg_total_relation_size(relid) FROM pg_stat_user_tables"
            return sum(size for (size,) in connection.execute(query))


class Sqlite(Contender):
    def __init__(self, lab: Lab, workload: Workload) -> None:
        path = str(lab.folder() / "checkpoints.db")
        self._saver = lab.enter_context(SqliteSaver.from_conn_string(path))
        super().__init__("SqliteSaver", workload, self._saver)

    def stored(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with closing(self._saver.conn.execute(query)) as cursor:
            return int(cursor.fetchone()[0])


class DynamoDB(Contender):
    """With compression, and S3 for what an item cannot hold. Time on moto would mean nothing."""

    is_timed = False

    def __init__(self, lab: Lab, workload: Workload) -> None:
        name = f"bench-{uuid.uuid4().hex}"
        boto3.client("s3", endpoint_url=lab.moto).create_bucket(Bucket=name)
        keys = {"PK": "HASH", "SK": "RANGE"}
        boto3.client("dynamodb", endpoint_url=lab.moto).create_table(
            TableName=name,
            KeySchema=[{"AttributeName": key, "KeyType": kind} for key, kind in keys.items()],
            AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in keys],
            BillingMode="PAY_PER_REQUEST",
        )
        saver = DynamoDBSaver(
            name,
            endpoint_url=lab.moto,
            enable_checkpoint_compression=True,
            s3_offload_config={"bucket_name": name, "endpoint_url": lab.moto},
        )
        s3 = saver.storage.s3_client
        self.meter = Meter(saver.client, s3)
        # Moto does not report a table's size, so it is added up as it is put.
        self._sizes: dict[object, int] = {}
        saver.client.meta.events.register("provide-client-params.*.PutItem", self._note_item)
        s3.meta.events.register("provide-client-params.*.PutObject", self._note_object)
        super().__init__("DynamoDBSaver, compressed", workload, saver)

    def stored(self) -> int:
        return sum(self._sizes.values())

    def _note_item(self, params: dict[str, Any], **_: Any) -> None:
        item = params["Item"]
        self._sizes[item["PK"]["S"], item["SK"]["S"]] = sum(
            len(name) + len(value if isinstance(value, bytes) else str(value))
            for name, typed in item.items()
            for value in typed.values()
        )

    def _note_object(self, params: dict[str, Any], **_: Any) -> None:
        self._sizes[params["Key"]] = len(params["Body"])
