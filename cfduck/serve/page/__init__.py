"""The web UI: a module and a template for each view."""

from fastapi import APIRouter

from cfduck.serve.page import item, model, placements, playground, rendering, user

router = APIRouter(include_in_schema=False)
for module in (playground, user, item, model, placements, rendering):
    router.include_router(module.router)
