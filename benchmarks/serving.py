"""cfduck serve under wrk, for distinct users, compared with the same call in Python.

It prints the table of docs/benchmarks.md, which says how to run it.
"""

import argparse
import json
import os
import re
import secrets
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from run import CFDUCK

import cfduck
from cfduck.storage.inbox_location import open_inbox

KEY = secrets.token_hex(32)
SHELF_ROUTES = {
    "similar": ("/similar", "movie"),
    "also-bought": ("/basket", "movie"),
    "home": ("/recommend", "clicked"),
}
PRELUDE = """
users, items, n = {users}, {items}, 0
wrk.headers["Authorization"] = "Bearer {key}"
function done(summary, latency)
    io.write(string.format("RESULT %f %f %f %d\\n", summary.requests / summary.duration * 1e6,
        latency:percentile(50) / 1000, latency:percentile(99) / 1000, summary.errors.status + summary.errors.timeout))
end
"""
RECOMMEND_SCRIPT = (
    'function request() n = n + 1; return wrk.format("GET", "/recommend?user=" .. users[n % #users + 1]) end'
)
EVENTS_SCRIPT = """
function request()
    local events = {}
    for i = 1, 100 do
        n = n + 1
        events[i] = string.format(
            '{"user_id": "v%d", "movie_id": "%s", "kind": "view"}', n % 50000, items[n % #items + 1])
    end
    local body = "[" .. table.concat(events, ",") .. "]"
    wrk.headers["Content-Type"] = "application/json"
    return wrk.format("POST", "/events", nil, body)
end
"""


def measure_median_ms(call: Callable[[str], object], arguments: list[str]) -> float:
    times = []
    for argument in arguments[:40]:
        start = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure_server(path: Path, options: argparse.Namespace) -> None:
    def print_row(label: str, figure: str) -> None:
        print(f"| {options.file.stem} | {label} | {figure} |", flush=True)

    def run_wrk(script: str, clients: int) -> tuple[float, str]:
        lua = path.with_name("script.lua")
        lua.write_text(
            PRELUDE.format(users=_format_lua_table(users), items=_format_lua_table(items), key=KEY) + script
        )
        command = ["wrk", "-t1", f"-c{clients}", f"-d{options.seconds}s", "--timeout=20s", "-s", lua, address]
        stdout = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        rate, median, p99, errors = map(float, stdout.partition("RESULT")[2].split())
        return rate, f"p50 {median:,.0f} ms, p99 {p99:,.0f} ms, {errors:.0f} failed"

    def read_rss_megabytes() -> float:
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) / 1000

    with cfduck.connect(path, read_only=True) as db:
        users = list(db.sql("select distinct user_id from ratings order by md5(user_id)").user_id)
        items = list(
            db.sql("select movie_id from ratings order by md5(user_id || movie_id) limit 500").movie_id
        )
        python_ms = measure_median_ms(db.recommend, users)
    server = subprocess.Popen(
        [CFDUCK, "serve", "--port=0", "--db", path],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"CFDUCK_KEY": KEY},
    )
    try:
        address = server.stdout.readline().split()[-1]
        client = httpx.Client(
            base_url=address, headers={"authorization": f"Bearer {KEY}"}, trust_env=False, timeout=60
        )

        def time_route(route: str, name: str, arguments: list[str]) -> float:
            return measure_median_ms(
                lambda argument: client.get(route, params={name: argument}).raise_for_status(), arguments
            )

        request_ms = time_route("/recommend", "user", users)
        print_row(
            "One request",
            f"{request_ms:.0f} ms, {request_ms / python_ms:.2f} times Python's {python_ms:.0f} ms",
        )

        def request_shelves(user: str) -> None:
            shelves = [
                {"placement": name, "item_ids": [items[hash(user) % len(items)]]} for name in SHELF_ROUTES
            ]
            client.post("/shelves", json={"user": user, "shelves": shelves}).raise_for_status()

        def request_separately(user: str) -> None:
            for name, (route, field) in SHELF_ROUTES.items():
                parameters = {"user": user, "placement": name, field: items[hash(user) % len(items)]}
                client.get(route, params=parameters).raise_for_status()

        separate_ms, shelves_ms = (
            measure_median_ms(request_separately, users[100:]),
            measure_median_ms(request_shelves, users[200:]),
        )
        print_row(
            "A product's page of three shelves",
            f"{shelves_ms:.0f} ms, and {separate_ms:.0f} ms as three requests",
        )
        rate, latency_summary = run_wrk(RECOMMEND_SCRIPT, 32)
        print_row(
            "32 clients",
            f"{rate:.0f} a second, {rate * request_ms / 1000:.1f} times one alone; {latency_summary}",
        )
        if options.rounds:
            request_count, sizes = 0.0, [read_rss_megabytes()]
            for _ in range(options.rounds):
                request_count += run_wrk(RECOMMEND_SCRIPT, 32)[0] * options.seconds
                sizes.append(read_rss_megabytes())
            quarters = ", ".join(f"{sizes[options.rounds * part // 4]:.0f}" for part in range(5))
            print_row(f"Memory, at each quarter of {request_count:,.0f} more requests", f"{quarters} MB")
        for route, name, arguments in (
            ("/", "clicked", items),
            ("/user", "user", users),
            ("/item", "movie", items),
            ("/model", "", [""]),
        ):
            page_ms = time_route(route, name, arguments[:10])
            print_row(f"The page `{route}`", f"{page_ms:.0f} ms, {page_ms / request_ms:.1f} lists")
        if options.quick:
            return
        with subprocess.Popen(["nice", CFDUCK, "refresh", "--db", path], stdout=subprocess.DEVNULL):
            rate, latency_summary = run_wrk(RECOMMEND_SCRIPT, 32)
        print_row("32 clients, during a refresh", f"{rate:.0f} a second; {latency_summary}")
        rate, latency_summary = run_wrk(EVENTS_SCRIPT, 4)
        print_row("Events, in batches of 100", f"{100 * rate:,.0f} a second; {latency_summary}")
        with open_inbox(path) as inbox:
            views = [
                {"user_id": f"w{n % 200_000}", "movie_id": items[n % 500], "kind": "view"}
                for n in range(10**6)
            ]
            inbox.add_entries([("event", views)])
        print_row(
            "One request, with a million events in the inbox",
            f"{time_route('/recommend', 'user', users):.0f} ms",
        )
        pending_user_ms = time_route("/recommend", "user", [f"w{n}" for n in range(40)])
        print_row("The same, for a user with five of them", f"{pending_user_ms:.0f} ms")
    finally:
        server.terminate()
        server.wait()


def _format_lua_table(texts: list[str]) -> str:
    return "{" + json.dumps(texts)[1:-1] + "}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a built database, which is copied")
    parser.add_argument("--seconds", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=0, help="more runs, to watch the memory")
    parser.add_argument("--quick", action="store_true", help="only time lists")
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        measure_server(Path(shutil.copy(options.file, directory)), options)


if __name__ == "__main__":
    main()
