"""Redaction runs a rule only where its sign shows, so no sign may miss a finding, on either engine."""

import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_redaction import ASSIGNMENTS, KEYS, ORDINARY, VALUE, pem

from datasette_memex.text import secrets
from datasette_memex.text.scanner import Scanner

SIGNS = [rule.sign for rule in secrets.RULES]
SAMPLES = [
    *KEYS.values(),
    *(template.replace("@@", VALUE, 1) for template in ASSIGNMENTS),
    *ORDINARY,
    pem("RSA PRIVATE KEY", VALUE * 3),
]
FORMATS = [re.sub(r"\s|\\b", "", form) for forms in secrets._FORMATS.values() for form in forms.split("| ")]
PIECES = [
    *"password PASSWD pwd db_pass passphrase Secret token API_KEY secret_key_base --token --password".split(),
    *"= : := => :- > , ] ' \" ` \\ @ / :// is value: curl -u mysql -p Bearer 密码 é".split(),
    *(" ", " ", "\n", ": str = ", " is ", "Authorization: Basic "),
    *[VALUE] * 4,
]


def warmed(patterns):
    """A scanner that has seen enough text to turn to Hyperscan."""
    scanner = Scanner(patterns)
    scanner.scan(bytes(1_000_000))
    return scanner


WARM = warmed(SIGNS)


def check(text):
    finding = {place for place, rule in enumerate(secrets.RULES) if any(rule.find(text))}
    for form in (text, json.dumps(text, ensure_ascii=False)):
        signs = sorted(Scanner(SIGNS).scan(form.encode()))
        assert signs == sorted(WARM.scan(form.encode()))
        assert finding <= set(signs)
    return finding


def test_the_samples_show_the_sign_of_every_rule():
    assert set().union(*map(check, SAMPLES)) == set(range(len(SIGNS)))


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=15, deadline=None)
@given(data=st.data())
def test_every_key_format_shows_its_sign(form, data):
    key = data.draw(st.from_regex(re.compile(form, re.ASCII), fullmatch=True))
    assert 0 in check(key) or "xxxxxxxx" in key.lower()


@settings(max_examples=1500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=2, max_size=7))
def test_any_mix_of_names_and_punctuation_shows_its_signs(pieces):
    check("".join(pieces))


def test_hyperscan_takes_the_signs():
    pytest.importorskip("hyperscan")
    assert WARM._database is not None


def test_scanning_goes_on_without_hyperscan(monkeypatch):
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    assert warmed([b"cat", b"d[aeiou]g", b"cow"]).scan(b"a dog and a cow") == [1, 2]
