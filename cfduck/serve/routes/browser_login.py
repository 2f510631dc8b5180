"""Exchanging the login token in the printed address for a session cookie.

The token is in the URL's fragment, which a browser does not send, so it reaches no access log or Referer header.
"""

import base64
import hashlib
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import HTMLResponse

from cfduck.serve import sessions
from cfduck.serve.errors import HttpError

SCRIPT = """
const token = location.hash.slice(1);
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());
const headers = { "content-type": "application/json" };
fetch(location.pathname, { method: "POST", headers, body: JSON.stringify({ token }) })
  .then(async (response) => {
    if (!response.ok) throw new Error((await response.json()).error);
    location.replace("./");
  })
  .catch((error) => {
    document.querySelector("[role=alert]").textContent = error.message;
    document.querySelector("main").hidden = false;
  });
"""
PAGE = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Log in to cfduck</title>
<main hidden><h1>Login failed</h1><p role="alert"></p>
<p><a href="./">Log in with the key</a> as the password. <code>cfduck key</code> prints it.</p></main>
<script>{SCRIPT}</script>
"""
SCRIPT_HASH = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
HEADERS = {
    "content-security-policy": f"default-src 'none'; script-src 'sha256-{SCRIPT_HASH}'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
}

router = APIRouter(include_in_schema=False)


@router.get("/login")
async def get_login_page() -> Response:
    return HTMLResponse(PAGE, headers=HEADERS)


@router.post("/login")
async def create_session(request: Request, token: Annotated[str, Body(embed=True)]) -> Response:
    key = request.app.state.key
    if not sessions.is_valid_token(key, "login", token):
        raise HttpError(401, "The login address is invalid or has expired.", "token")
    response = Response(status_code=204)
    response.set_cookie(
        sessions.get_cookie_name(key),
        sessions.create_token(key, "session"),
        max_age=sessions.LIFETIME_SECONDS["session"],
        path=request.scope.get("root_path") or "/",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="strict",
    )
    return response
