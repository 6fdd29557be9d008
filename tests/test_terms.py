"""Cutting text into terms, and matching paths."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evercontext.domain.anchors import glob_matches
from evercontext.domain.terms import stem, terms, words


@pytest.mark.parametrize(
    "forms",
    [
        "retry retries retried retrying",
        "cache caches cached caching",
        "validate validated validating validation validations",
        "queue queues queued",
        "log logs logged logging",
        "index indexes indexed indexing",
        "process processes processing",
        "serialize serialization serialized serializer",
    ],
)
def test_forms_of_a_word_are_one_term(forms):
    assert len(set(map(stem, forms.split()))) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("parseHTTPHeaders in retry_queue.py", "parsehttpheaders parse http headers retry queue py"),
        ("C++ and C#, not C", "c++ c#"),
        ("Größe ＡＰＩ café", "große api cafe"),
        ("用Redis缓存数据", "用 redis 缓存 存数 数据"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


@given(st.text())
def test_no_term_can_break_out_of_a_quoted_full_text_query(text):
    assert all(term and '"' not in term and term.split() == [term] for term in terms(text))


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("*.env", "deploy/prod.env", "prod.envy"),
        ("src/*.py", "src/a.py", "src/deep/a.py"),
        ("src/**/*.py", "src/a.py", "lib/src/a.py"),
        ("secrets/", "app/secrets/deep/key", "secrets.py"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
    ],
)
def test_globs(pattern, matching, other):
    assert (glob_matches(pattern, matching), glob_matches(pattern, other)) == (True, False)
