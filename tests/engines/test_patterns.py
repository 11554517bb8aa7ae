"""A `pattern` gives the same verdict on every engine, or an error. RE2 is the reference."""

import json

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tablewatch.model.errors import Failure
from tablewatch.warehouses.sql import regex
from tests.engines.standins.engine import only

TEXTS = [
    *("order 12", "Order 7\n", "reorder", "éorder", "ÉTÉ", "été", "a.b", "a\rb", "a\nb", "12"),
    *("digit:", "x\vy", "٣", "it's", "a]b", "a\\b", "a-b", "^", "", "a{,2}", "A4", "😀"),
]
PATTERNS = [
    *("rder", r"^order \d+$", r"\d$", r"\border", r"\Border", "(?i)^order", "(?i)^été$", "'"),
    *("(?:re)order", r"a\.b", "a.b", "(?s)a.b", "[.$]", "^[[:digit:]]+$", "^[^[:alpha:]]+$"),
    *(r"^\w+$", r"x\sy", r"^\p{L}+$", r"[\]\\]", "[]^-]", r"^[\d\s]*\z", "o.*?r", "a{,2}", "^.$"),
    *("(?P<word>[a-z]+) 1", r"\x414", "^(?i:o)rder", r"\Qa.\E"),
]
TOKENS = [
    *"aBé1 .^$|*+?()]-{}\n",
    *(r"\d", r"\W", r"\s", r"\S", r"\b", r"\B", r"\A", r"\z", r"\.", r"\\", r"\n", r"\x41", r"\-"),
    *("(?:", "(?i)", "(?s)", "(?m)", "(?i:", "{2}", "{1,2}", "[", "[^", "a-c", "[:upper:]", "&"),
    *("[a-c]", r"[^\W1]", "[[:^alpha:]]", r"[\^-]", r"[\[\]]", "(a|B)", r"\p{Lu}", "[Z-a]"),
]
patterns = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=6).map("".join)
texts = st.lists(st.text("aAbBéÉ1 .\n\r\v-]^\\[&_", max_size=4), min_size=20, max_size=20)
RE2 = duckdb.connect(config={"autoinstall_known_extensions": False})


def found_by_re2(pattern, texts):
    """None if it is no expression."""
    try:
        sql = "SELECT regexp_matches(unnest(?), ?)"
        return [found for (found,) in RE2.execute(sql, [texts, pattern]).fetchall()]
    except duckdb.InvalidInputException:
        return None


def checked(site, patterns):
    checks = [
        {"pattern": {"column": "v", "regex": p, "name": f"p{n}"}} for n, p in enumerate(patterns)
    ]
    tables = {"shop.texts": {"time_column": None, "checks": checks}}
    return site.check(json.dumps({"catalog": "lake", "tables": tables}, ensure_ascii=False)).results


def test_each_engine_counts_the_same_rows(engine, site):
    engine.create("shop.texts", {"v": "text"}, [(text,) for text in [*TEXTS, None]])
    counted = [result["metric_value"] for result in checked(site, PATTERNS)]
    expected = [found_by_re2(pattern, TEXTS).count(False) for pattern in PATTERNS]
    assert dict(zip(PATTERNS, counted, strict=True)) == dict(zip(PATTERNS, expected, strict=True))


def test_what_only_some_engines_have_is_right_there_and_an_error_elsewhere(engine, site):
    engine.create("shop.texts", {"v": "text"}, [("ab",), ("ac",), ("aa",)])
    results = checked(site, ["a(?!b)", r"(a)\1", "a"])
    has_them = engine.name in ("postgres", "databricks")
    assert [r["metric_value"] for r in results] == ([1, 2, 0] if has_them else [None, None, 0])


@only("postgres")
def test_a_columns_collation_changes_no_verdict(engine, site):
    engine.create("shop.texts", {"v": 'text COLLATE "und-x-icu"'})
    engine.insert("shop.texts", {"v": "text"}, [("été",), ("éorder",), ("٣",)])
    assert [r["metric_value"] for r in checked(site, [r"^\w+$", r"\border", r"\d"])] == [3, 2, 3]


@only("postgres")
@settings(
    max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(pattern=patterns, texts=texts)
def test_any_expression_that_is_translated_keeps_its_meaning(engine, pattern, texts):
    """Snowflake's form is read by RE2, which includes POSIX's expressions."""
    if r"\B" in pattern:  # RE2 also finds it between the bytes of one character
        texts = [text for text in texts if text.isascii()] or [""]
    expected = found_by_re2(pattern, texts)

    def on_postgres(translated):
        sql = 'SELECT text COLLATE "C" ~ %s FROM unnest(%s::text[]) AS text'
        return [found for (found,) in engine.admin.execute(sql, [translated, texts])]

    readers = [(regex.POSTGRES, on_postgres), (regex.SNOWFLAKE, lambda p: found_by_re2(p, texts))]
    for flavour, found in readers:
        try:
            translated = regex.translate(pattern, flavour)
        except Failure:
            continue
        assert found(translated) == expected


@only("duckdb")
@pytest.mark.parametrize(
    ("pattern", "flavour", "named"),
    [
        ("a(?=b)", regex.SNOWFLAKE, "Snowflake: it has `(?=`"),
        ("(?m)^a", regex.SNOWFLAKE, "`(?m)^`"),
        ("[a-z&&[^b]]", regex.JAVA, "`&&` in brackets"),
        (r"\p{Greek}", regex.POSTGRES, r"`\p{Greek}`"),
        ("(?x) a", regex.POSTGRES, "`(?x`"),
        ("[a", regex.JAVA, "not closed"),
    ],
)
def test_a_refusal_names_the_part_at_fault(engine, pattern, flavour, named):
    with pytest.raises(Failure) as caught:
        regex.translate(pattern, flavour)
    assert named in caught.value.cause
