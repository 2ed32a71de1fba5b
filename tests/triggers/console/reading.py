"""Reading the console's pages and posting their forms, without a browser."""

import re
from html import unescape
from urllib.parse import urlencode

from tests.triggers.auth.doors import send

APPROVER = {"X-Cutover-User": "approver"}


def get(harness, path="", headers=APPROVER):
    answer = send(harness, "GET", f"console/{path}", headers)
    assert answer.status == 200, answer.body
    return answer.body.decode()


def words(markup):
    return " ".join(unescape(re.sub(r"<(style|script).*?</\1>|<[^>]+>", " ", markup, flags=re.DOTALL)).split())


def part(page, element_id):
    """The words of an element, up to the first end of its kind."""
    return words(re.search(rf'<(\w+)[^>]* id="{element_id}".*?</\1>', page, re.DOTALL)[0])


def buttons(page):
    return re.findall(r'popovertarget="offer-\w+">([^<]+)</button>', page)


def _form(page, label):
    return next(found for found in re.findall(r"<form.*?</form>", page, re.DOTALL) if f">{label}</button>" in found)


def dialog(page, label):
    """Its question, and then each line below that."""
    return [words(line) for _, line in re.findall(r"<(h2|li)[^>]*>(.*?)</\1>", _form(page, label), re.DOTALL)]


def form(page, label):
    """Where the form behind a button posts to, and its hidden fields."""
    found = _form(page, label)
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', found))
    return re.search(r'action="/api/([^"]+)"', found)[1], fields


def post(harness, path, fields, headers=APPROVER, **more):
    return send(harness, "POST", path, headers, urlencode(fields | more).encode())


def listed(page, section):
    rows = page.split(f'id="{section}"')[1].split("</section")[0]
    return [
        re.sub(r" [0-9a-f]{6} ", " ", it) for it in re.findall(r'<a href="[^"]+">(?:\w+/)?([\w -]+)</a>\s+<span', rows)
    ]
