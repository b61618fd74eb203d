"""CSV files, read as a program would."""

import csv
import re
from html import unescape
from io import StringIO


def rows_in(content):
    return list(csv.DictReader(StringIO(content.decode("utf-8-sig"), newline=""), strict=True))


def downloaded(client, path, query=None, **headers):
    answer = client.get(path, query, headers=headers)
    assert (answer.status_code, answer["Content-Type"]) == (200, "text/csv; charset=utf-8")
    return rows_in(answer.getvalue())


def download_link(page):
    return unescape(re.search(r'href="([^"]*\.csv[^"]*)"', page.text)[1])
