# SPDX-License-Identifier: GPL-2.0-only
"""Brings the figures in docs/performance.md up to date, and leaves its prose alone."""

import re


def subject_of(paragraph: str) -> str:
    """A table is known by its first heading, and another generated paragraph by its label."""
    found = re.match(r"\| ([^|]*?) *\||(Versions|Host):", paragraph)
    return found[1] or found[2] if found else ""


def refresh(page: str, report: str) -> tuple[str, list[str]]:
    """Gives the new page, and the subjects in the report that the page has no place for."""
    new = {subject_of(paragraph): paragraph for paragraph in report.split("\n\n")
           if subject_of(paragraph)}
    paragraphs = [new.pop(subject_of(paragraph), paragraph) for paragraph in page.split("\n\n")]
    return "\n\n".join(paragraphs), list(new)
