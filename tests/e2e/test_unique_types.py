"""launch/lint's check of type names, on planted cases."""

import subprocess
import sys

import pytest
from program import ROOT

SPAN = "struct Span {\n  int first;\n};"


def within(namespace, code):
    return f"namespace {namespace}{' ' if namespace else ''}{{\n{code}\n}}  // namespace {namespace}\n"


def check_beside_span(folder, code):
    (folder / "a.h").write_text(within("shardseg::io", SPAN))
    (folder / "b.cpp").write_text(code)
    words = [sys.executable, ROOT / "launch/lib/unique_types.py", "a.h", "b.cpp"]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "code",
    [
        within("shardseg::io", SPAN),
        within("shardseg", within("io", "class Span final : public Base {};")),
        within("shardseg::io", within("", "int helper;") + "template <class T>\nstruct alignas(64) Span {};"),
        within("shardseg::io", "enum class Span : uint8_t { near, far };"),
        "struct shardseg::io::Span\n    : Base {};",
    ],
)
def test_a_second_definition_is_found(tmp_path, code):
    done = check_beside_span(tmp_path, code)
    assert done.returncode == 1
    assert "shardseg::io::Span is defined in a.h:2 and b.cpp:" in done.stdout


@pytest.mark.parametrize(
    "code",
    [
        within("shardseg::io", within("", SPAN)),
        within("shardseg", SPAN),
        within("shardseg::io", "struct Span;"),
        within("shardseg::io", "struct Outer {\n  struct Span {};\n};"),
    ],
)
def test_types_that_the_linker_tells_apart_pass(tmp_path, code):
    assert check_beside_span(tmp_path, code).returncode == 0
