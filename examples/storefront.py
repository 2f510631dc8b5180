"""A small shop with cfduck's shelves on its pages. Run it, and open the address that it prints:

    python examples/storefront.py

It generates orders, starts cfduck on one port, and serves the shop on another. The shop's own server does
two things: it signs a token for a customer who has logged in, and it posts purchases with the visitor id.
"""

import argparse
import html
import json
import os
import random
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl
from urllib.request import ProxyHandler, Request, build_opener

import jwt
import pandas as pd

import cfduck

KEY = os.environ.get("CFDUCK_KEY") or secrets.token_hex(32)
SIGNING_KEY = jwt.Key.from_secret(KEY, "HS256")
STYLES = ["Green", "Copper", "Linen", "Oak"]
PRODUCT_TYPES = ["Mug", "Tray", "Lamp", "Bowl", "Vase", "Clock", "Frame", "Jug"]
TITLES = {
    f"{style}-{product_type}".lower(): f"{style} {product_type}"
    for style in STYLES
    for product_type in PRODUCT_TYPES
}
PAGE_TEMPLATE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title>
<body style="font-family: system-ui; max-width: 60em; margin: auto; padding: 1em">
<nav><a href="/">Home</a> · <a href="/{session_action}">{session_action}</a> ·
<button id="accept">Accept cookies</button></nav>
<h1>{title}</h1>
{body}
<script>
  window.cfduck ??= {{ queue: [], getVisitorId: () => null }};
  for (const name of ["consent", "identify", "track"]) cfduck[name] ??= (...args) => cfduck.queue.push([name, args]);
</script>
<script src="{recommender_url}/public/cfduck.js" async></script>
<script>
  document.querySelector("#accept").onclick = () => {{ localStorage.accepted = "yes"; cfduck.consent(); }};
  if (localStorage.accepted) cfduck.consent();
  cfduck.identify({token});
  document.querySelector("#buy")?.addEventListener("formdata", ({{ formData }}) => {{
    formData.set("visitor", cfduck.getVisitorId() ?? "");
  }});
</script>
"""
HOME_BODY = '<cfduck-shelf placement="home" heading="For you" currency="EUR"></cfduck-shelf>'
PRODUCT_BODY = """<form id="buy" method="post" action="/buy/{sku}"><button>Buy</button></form>
<cfduck-shelf placement="similar" item="{sku}" heading="Similar" currency="EUR"></cfduck-shelf>
<cfduck-shelf placement="also-bought" item="{sku}" heading="Bought together" currency="EUR"></cfduck-shelf>"""


class ShopHandler(BaseHTTPRequestHandler):
    recommender_url = ""

    def do_GET(self) -> None:
        if self.path in ("/login", "/logout"):
            self.redirect_home(f"customer={'c1' if self.path == '/login' else ''}; Path=/; HttpOnly")
            return
        sku, customer = self.path.removeprefix("/products/"), self.get_customer()
        token = customer and jwt.encode({"sub": customer, "exp": int(time.time()) + 3600}, SIGNING_KEY)
        page = PAGE_TEMPLATE.format(
            title=html.escape(TITLES.get(sku, "A small shop")),
            body=PRODUCT_BODY.format(sku=sku) if sku in TITLES else HOME_BODY,
            session_action="logout" if customer else "login",
            recommender_url=self.recommender_url,
            token=json.dumps(token),
        )
        self.send_response(200)
        self.send_header("content-type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(page.encode())

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("content-length", 0))).decode()))
        purchase = {
            "user_id": self.get_customer(),
            "visitor": form.get("visitor"),  # Links a guest's purchase to their clicks. None without consent.
            "item_id": self.path.removeprefix("/buy/"),
            "kind": "purchase",
            "value": 12,
            "currency": "EUR",
        }
        headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
        request = Request(f"{self.recommender_url}/events", json.dumps([purchase]).encode(), headers)
        build_opener(ProxyHandler({})).open(request).close()
        self.redirect_home()

    def get_customer(self) -> str | None:
        """A real shop has its own sessions."""
        return "c1" if "customer=c1" in self.headers.get("cookie", "") else None

    def redirect_home(self, cookie: str = "") -> None:
        self.send_response(303)
        self.send_header("location", "/")
        if cookie:
            self.send_header("set-cookie", cookie)
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


def create_database(path: Path) -> None:
    rng, skus = random.Random(0), list(TITLES)
    order_lines = [
        (order, f"c{order % 300}", sku, 1_760_000_000 + order * 3600)
        for order in range(600)
        for sku in rng.sample(skus[order % 4 * 8 :][:8], 3)
    ]
    products = [(sku, title, 12, f"/products/{sku}") for sku, title in TITLES.items()]
    with cfduck.connect(path) as db:
        db.load(
            pd.DataFrame(order_lines, columns=["order_id", "customer_id", "sku", "timestamp"]),
            movies=pd.DataFrame(products, columns=["sku", "name", "price", "link"]),
        )
        db.add_variant("varied", 0.5, diversity=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "file", nargs="?", type=Path, help="the shop's database file (default: a temporary file)"
    )
    file = parser.parse_args().file
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        TemporaryDirectory() as directory,
        ThreadingHTTPServer(("127.0.0.1", 0), ShopHandler) as shop,
        suppress(KeyboardInterrupt),
    ):
        path, shop_url = (
            file or Path(directory, "shop.duckdb"),
            f"http://localhost:{shop.server_port}",
        )
        if not path.exists():
            create_database(path)
        command = [
            sys.executable,
            "-m",
            "cfduck",
            "serve",
            "--port=0",
            f"--db={path}",
            f"--allow-origin={shop_url}",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | {"CFDUCK_KEY": KEY}
        ) as server:
            try:
                ShopHandler.recommender_url = server.stdout.readline().split()[-1] if server.stdout else ""
                print(f"The shop is at {shop_url}", flush=True)
                shop.serve_forever()
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
