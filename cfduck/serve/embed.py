"""The HTML that loads the shelf script. The web UI and the manual both show it."""

import html

SCRIPT_SNIPPET = """<script>
  window.cfduck ??= {{ queue: [], getVisitorId: () => null }};
  for (const name of ["consent", "identify", "track"]) cfduck[name] ??= (...args) => cfduck.queue.push([name, args]);
</script>
<script src="{base_url}/public/cfduck.js" async></script>"""


def render_script_snippet(base_url: str) -> str:
    """Return a stub that queues calls until the script has loaded, and the async script tag for `base_url`."""
    return SCRIPT_SNIPPET.format(base_url=html.escape(base_url.rstrip("/")))
