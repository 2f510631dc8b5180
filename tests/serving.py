"""Helpers for tests that run a real server process on the loopback interface."""

import os
import re
import subprocess
import time
from pathlib import Path

import httpx
from support import CFDUCK

import cfduck
from cfduck.keys import get_key_path


class Server:
    """`client` sends the server's key, and `anonymous_client` does not."""

    def __init__(self, *options, env=None, **process_options):
        environment = os.environ | {"CFDUCK_KEY": ""} | (env or {})
        self.process = subprocess.Popen(
            [*CFDUCK, "serve", "--port", "0", *map(str, options)],
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
            **process_options,
        )
        database, self.printed_address = re.fullmatch(
            r"Serving (.*) at (\S+)\n", self.process.stdout.readline()
        ).groups()
        self.address = self.printed_address.partition("/login")[0]
        self.key = None
        if "--no-auth" not in options:
            key_path = get_key_path(Path(process_options.get("cwd", ""), database))
            self.key = environment["CFDUCK_KEY"] or key_path.read_text().strip()
        self.headers = {"authorization": f"Bearer {self.key}"} if self.key else {}
        settings = {"base_url": self.address, "timeout": 60, "trust_env": False}
        self.client = httpx.Client(headers=self.headers, **settings)
        self.anonymous_client = httpx.Client(**settings)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate(timeout=60)
        self.client.close()
        self.anonymous_client.close()

    def get(self, route, **parameters):
        return self._parse_json(self.client.get(route, params=parameters))

    def post(self, route, body):
        return self._parse_json(self.client.post(route, json=body))

    def fetch_ids(self, route="/recommend", **parameters):
        return [item["movie_id"] for item in self.get(route, **parameters)["items"]]

    def fetch_scores(self, route="/recommend", **parameters):
        return [(item["movie_id"], item["score"]) for item in self.get(route, **parameters)["items"]]

    @staticmethod
    def _parse_json(response):
        assert response.status_code == 200, response.text
        return response.json()


def get_scores(rows):
    return [(row["movie_id"], row["score"]) for row in rows.records()]


def make_purchase(user, item, **fields):
    return {"user_id": user, "movie_id": item, "kind": "purchase", **fields}


def query_file(query, path="cfduck.duckdb"):
    with cfduck.connect(path, read_only=True) as db:
        return db.database.execute(query)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
