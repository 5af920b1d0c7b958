"""Saved prompts, of which ada has 190."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW
from models import SavedPrompt
from tests.visitor import HTMX


def run(visit):
    visit.read("/prompts", "/prompts", LINEAR)
    visit.read("the menu behind /", "/prompts/menu", LINEAR, headers=HTMX)
    for number in range(FEW):
        visit.submit("add one", "/prompts", name=f"Summary {number}", text="Sum this up:")
        page = f"/prompts/{visit.ids(SavedPrompt)[0]}"
        visit.read("open one", page, samples=1)
        visit.submit("change one", page, name=f"Summary {number}", text="Sum this up briefly:")
        visit.submit("delete one", f"{page}/delete")
