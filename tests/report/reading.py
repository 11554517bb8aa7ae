"""Finds things on the page as a reader would."""

import json
import re


def section(page, title):
    return page.get_by_role("region", name=title, exact=True)


def subjects(scope):
    return scope.locator(".row .subject > b")


def row(scope, subject):
    name = scope.page.get_by_text(subject, exact=True)
    return scope.locator(".row").filter(has=scope.page.locator(".subject").filter(has=name))


def tile(page, label):
    return page.locator(".tile", has_text=label)


def readouts(chart):
    """What the arrow keys read out, from the first point to the last."""
    chart.locator("canvas").wait_for()
    return chart.evaluate(
        """(chart) => {
          const press = (key) => {
            chart.dispatchEvent(new KeyboardEvent("keydown", { key }));
            return chart.querySelector(".readout").textContent;
          };
          const found = [press("Home")];
          for (let next; (next = press("ArrowRight")) !== found.at(-1); ) found.push(next);
          return found;
        }"""
    )


def contents(html):
    return json.loads(re.search(r'id="contents"[^>]*>(.*?)</script>', html, re.DOTALL)[1])
