"""Knowing an error again."""

import pytest

from datasette_memex.text.error_lines import error_lines


def signatures(text):
    return [error.signature for error in error_lines(text)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "src/a.ts(88,7): error TS2769: No overload matches",
            "lib/b.ts:3:1 - error TS2769: No overload matches",
        ),
        ("E   KeyError: 'vat'", "2026-03-02 10:00:01,123 worker-3 KeyError: 'vat'"),
        ("OSError: cannot lock /home/a/x/db.lock", "OSError: cannot lock C:\\Users\\b\\db.lock"),
        ("Error: job 3fa85f64 timed out after 30s", "Error: job 77c0ffee1 timed out after 12.5s"),
        (
            "ImportError: no name 'q' in 'w' (/a/w/urls.py)",
            "ImportError: no name 'q' in 'w' (/srv/w/urls.py)",
        ),
        ("/bin/bash: line 1: pytest: command not found", "bash: pytest: command not found"),
        ("./main.go:3:2: undefined: vat", "cmd/shop/tax.go:41:9: undefined: vat"),
        ("a.rb:3:in `tax': no method 'vat' (NameError)", "b.rb:9:in 'A#b': no method 'vat' (NameError)"),
        ("  3:5  error  'vat' is not defined  no-undef", "  41:10  error    'vat' is not defined   no-undef"),
        ('Exception in thread "a" a.TaxException', 'Exception in thread "pool-1" a.TaxException'),
        ("make: *** No rule to make target 'a/vat.o'.", "make: *** No rule to make target 'b/vat.o'."),
        ("错误：找不到模块 vat，位于 /a/b.py:3", "错误：找不到模块 vat，位于 /c/d.py:41"),
    ],
)
def test_details_do_not_matter(first, second):
    assert signatures(first) == signatures(second) != []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "ModuleNotFoundError: No module named 'toml'"),
        ("Error: Cannot find module './a/tax'", "Error: Cannot find module './a/cart'"),
        ("Error: Request failed with status code 404", "Error: Request failed with status code 500"),
        ("error TS2769: bad call", "error TS2345: bad call"),
    ],
)
def test_another_subject_is_another_error(first, second):
    assert signatures(first) != signatures(second)


@pytest.mark.parametrize(
    "text",
    ["Exit code 1", "Please improve the error handling", "    raise ValueError: x", "0 errors, 4 passed"],
)
def test_not_errors(text):
    assert error_lines(text) == []


def test_an_error_quoted_in_a_warning_gives_way():
    text = "KeyError: 'vat'\nWarning:\n  AttributeError: no loader"
    assert [error.text for error in error_lines(text)] == ["KeyError: 'vat'"]


@pytest.mark.parametrize(
    ("line", "is_specific"),
    [
        ("[ERROR] /shop/src/Cart.java:[12,5] package jakarta.validation does not exist", True),
        ("[ERROR] /shop/src/Cart.java:[12,5] cannot find symbol", False),
        ("[ERROR] Failed to execute goal a:compile (x) on project shop: invalid target release: 21", True),
        (
            "[ERROR] Failed to execute goal a:compile (x) on project shop: Compilation failure -> [Help 1]",
            False,
        ),
    ],
)
def test_mavens_errors_are_read(line, is_specific):
    [error] = error_lines(f"[INFO] Building shop\n{line}\n[ERROR] Re-run Maven using the -X switch.")
    assert error.is_specific == is_specific


def test_an_error_with_many_causes_is_not_specific():
    assert [error.is_specific for error in error_lines("error[E0308]: mismatched types")] == [False]
